ofi_test_dependencies = [support_dep, strata_internal_dep]

test(
  'ofi-interface',
  executable('test_interface', 'test_interface.c', dependencies: ofi_test_dependencies),
  suite: 'unit',
)
ofi_endpoint = executable(
  'test_endpoint',
  ['test_endpoint.c', 'net.c'],
  dependencies: ofi_test_dependencies,
  link_args: '-Wl,--wrap=calloc,--wrap=strdup,--wrap=getifaddrs,--wrap=socket,--wrap=getrandom',
)
ofi_transfers = executable(
  'test_transfers',
  ['test_transfers.c', 'net.c', 'full_socket.c'],
  dependencies: ofi_test_dependencies,
)
test('ofi-endpoint', ofi_endpoint, suite: 'jobs', timeout: 120)
test('ofi-transfers', ofi_transfers, suite: 'jobs', timeout: 120)
test('ofi-threads', ofi_transfers, args: ['', 'threads*'], suite: ['ci', 'threads'])
foreach name, provider : {'registered': ':register', 'sockets': 'sockets'}
  test('ofi-transfers-' + name, ofi_transfers, args: provider, suite: 'ci', timeout: 120)
endforeach
test('ofi-transfers-tcp', ofi_transfers, args: 'tcp', suite: 'extended', timeout: 300)
test(
  'ofi-closing-on-a-hosts-libfabric',
  ofi_transfers,
  args: ['', 'messages_outlive*'],
  env: {'FI_NET_MAX_SAVED': '4', 'FI_TCP_MAX_SAVED': '64'},
  suite: 'jobs',
)

with_libfabric = find_program('with-libfabric')
foreach peer, suite : {'ompi5': 'ci', 'impi': 'extended'}
  foreach name, program : {'endpoint': ofi_endpoint, 'transfers': ofi_transfers}
    test(
      'ofi-@0@-libfabric-of-@1@'.format(name, peer),
      with_libfabric,
      args: [peer, program],
      suite: suite,
      timeout: 120,
    )
  endforeach
endforeach

boot_job = executable('boot_job', 'boot_job.c', dependencies: [support_dep, strata_dep])
test('boot-alone', boot_job, args: '1 init sum offline finalize'.split(), suite: 'jobs')
if not pmix.found()
  subdir_done()
endif

twice = 'init sum finalize init sum finalize'.split()
foreach name, job : {
  'offline': ['-n', '3', boot_job, '3 init sum offline finalize'.split()],
  'twice': ['--layout', '2+1', boot_job, '3', twice],
}
  test('boot-' + name, launch, args: job, suite: 'jobs', timeout: 90)
endforeach
test(
  'boot-twice-prterun',
  launch,
  args: ['--with', 'prterun', '--hosts', '2+1', boot_job, '3', twice],
  suite: 'ci',
  timeout: 90,
)
test(
  'boot-no-pmix',
  on_hosts,
  args: ['0', files('no-pmix'), boot_job],
  suite: 'jobs',
  timeout: 90,
)
test(
  'wrong-interface',
  on_hosts,
  args: ['2', files('wrong-interface'), boot_job],
  suite: 'ci',
  timeout: 240,
)
test('boot-slurm', on_hosts, args: ['2', files('slurm'), boot_job], suite: 'extended', timeout: 240)
test('newest-libraries', find_program('newest-libraries'), suite: 'extended', timeout: 1800)

boot_mpi = dependency('ompi-c', required: false, include_type: 'system')
if boot_mpi.found()
  boot_mpi_job = executable(
    'boot_mpi_job',
    'boot_job.c',
    c_args: '-DWITH_MPI',
    dependencies: [support_dep, strata_dep, boot_mpi],
  )
  foreach name, steps : {
    'inside': 'mpi-init init sum mpi-sum finalize mpi-sum init sum finalize mpi-finalize',
    'outside': 'init mpi-init sum mpi-sum mpi-finalize sum finalize',
    'before': 'init sum finalize mpi-init mpi-sum mpi-finalize',
  }
    test(
      'boot-@0@-mpi'.format(name),
      launch,
      args: ['--layout', '2x1', boot_mpi_job, '2', steps.split()],
      suite: ['ci', 'unsanitized'],
      timeout: 90,
    )
  endforeach
endif
