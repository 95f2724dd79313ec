boot_job = executable('boot_job', 'boot_job.c', dependencies: [support_dep, strata_dep, cc.find_library('m')])
test('boot-alone', boot_job, args: '1 guest sum offline finalize'.split(), suite: 'jobs')

test(
  'boot-scale',
  executable(
    'scale',
    'scale.c',
    dependencies: [support_dep, strata_internal_dep],
    link_args: '-Wl,--wrap=reach_neighbors',
  ),
  suite: ['jobs', 'unsanitized'],
  timeout: 120,
)

boot_mpich = dependency('mpich', required: false, include_type: 'system')
if boot_mpich.found()
  boot_mpich_job = executable(
    'boot_mpich_job',
    'boot_job.c',
    c_args: '-DWITH_MPI',
    dependencies: [support_dep, strata_dep, boot_mpich, cc.find_library('m')],
  )
  test(
    'boot-hydra',
    on_hosts,
    args: ['2', files('hydra'), boot_job, boot_mpich_job, strata_info, strata_bench],
    suite: ['ci', 'unsanitized'],
    timeout: 180,
  )
endif

if not pmix.found()
  subdir_done()
endif

twice = 'init sum finalize init sum finalize'.split()
foreach name, job : {
  'offline': ['-n', '3', boot_job, '3 guest sum offline finalize'.split()],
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
  'boot-latecomer',
  find_program('latecomer'),
  args: [launch.full_path(), boot_job],
  suite: 'jobs',
  timeout: 150,
)
test('boot-give-up', find_program('give-up'), args: [launch.full_path(), boot_job], suite: 'ci', timeout: 90)
retry = executable('retry', 'retry.c', dependencies: [support_dep, strata_dep])
test(
  'boot-no-pmix',
  on_hosts,
  args: ['0', files('no-pmix'), boot_job, retry],
  suite: 'jobs',
  timeout: 90,
)
test('boot-slurm', on_hosts, args: ['2', files('slurm'), boot_job], suite: 'extended', timeout: 240)

boot_mpi = dependency('ompi-c', required: false, include_type: 'system')
if boot_mpi.found()
  boot_mpi_job = executable(
    'boot_mpi_job',
    'boot_job.c',
    c_args: '-DWITH_MPI',
    dependencies: [support_dep, strata_dep, boot_mpi, cc.find_library('m')],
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
