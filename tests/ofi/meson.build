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
if pmix.found()
  test(
    'wrong-interface',
    on_hosts,
    args: ['2', files('wrong-interface'), boot_job],
    suite: 'ci',
    timeout: 240,
  )
  test('newest-libraries', find_program('newest-libraries'), suite: 'extended', timeout: 1800)
endif
