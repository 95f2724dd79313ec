test('example host', files('example-host'), args: example_host, suite: 'jobs', timeout: 120)

# The differential test's generator and comparison. A host supplies issue().
differential_sources = files('arena.c', 'differential.c', 'moves.c', 'reductions.c')
scenario_sources = files(
  'communicators.c',
  'data.c',
  'datatypes.c',
  'errors.c',
  'loose.c',
  'scenarios.c',
)
embed_tests_include = include_directories('.')

# Each row is a suite, then check's arguments: the test, the MPI, the ranks on each host, and more.
# Debian's MPICH spins without yielding, so it gets no more ranks than a small machine has cores.
# Across hosts it sometimes hangs by itself as a job ends.
preload_tests = [
  ['jobs', 'differential', 'ompi4', '4', '1600'],
  ['jobs', 'differential', 'mpich4', '2', '1600'],
  ['jobs', 'legal', 'ompi4', '4', 'bad-arguments'],
  ['jobs', 'legal', 'mpich4', '2', 'bad-arguments'],
  ['jobs', 'large-counts', 'ompi4', '3'],
  ['jobs', 'statistics', 'ompi4', '2'],
  ['jobs', 'threads', 'ompi4', '2'],
  ['jobs', 'reproducible', 'ompi4', '5'],
  ['jobs', 'mismatch', 'ompi4', '3'],
  ['jobs', 'host-takes-over', 'mpich4', '2'],
  ['jobs', 'gpu', 'mpich4', '2'],
  ['jobs', 'old-names', 'mpich4', '2'],
  ['jobs', 'no-mpi', 'ompi4', '1'],
  ['jobs', 'requests', 'ompi4', '3'],
  ['jobs', 'requests', 'mpich4', '2', 'pending'],
  ['jobs', 'six', 'ompi4', '6', 'requests/inactive', 'requests/start-order', 'requests/freed-communicator'],
  ['jobs', 'scenarios', 'ompi4', '2', 'guest', 'bad-requests'],
  ['jobs', 'tools', 'mpich4', '2'],
  ['jobs', 'missing-preload', 'ompi4', '3', '1'],
  ['jobs', 'missing-preload', 'mpich4', '2', '0'],
  ['jobs', 'renamed-mpi', 'mpich4', '2'],
  ['jobs', 'exec', 'mpich4', '2'],
  ['jobs', 'mixed-languages', 'mpich4', '2', 'F08'],
  ['ci', 'differential', 'ompi4', '3+2', '800'],
  ['ci', 'differential', 'ompi5', '3', '800'],
  ['ci', 'differential', 'mpich5', '3', '800'],
  ['ci', 'differential', 'impi', '3', '800'],
  ['ci', 'legal', 'ompi4', '2+2'],
  ['ci', 'scenarios', 'mpich4', '2', 'many'],
  ['ci', 'spawn', 'ompi4', '2', 'bare'],
  ['ci', 'spawn', 'ompi4', '2', 'preloaded'],
  ['ci', 'requests', 'ompi4', '2+1'],
  ['ci', 'requests', 'ompi5', '2'],
  ['ci', 'requests', 'mpich5', '2'],
  ['ci', 'requests', 'impi', '2'],
  ['ci', 'threads', 'mpich4', '2'],
  ['ci', 'standard-abi', 'mpich5', '2'],
  ['ci', 'memory-limit', 'ompi4', '4'],
  ['ci', 'fatal-error', 'mpich4', '1+1'],
  ['ci', 'invisible', 'ompi4', '2'],
  ['ci', 'float-traps', 'ompi5', '2'],
  ['ci', 'sanitized-program', 'mpich4', '2'],
  ['ci', 'split-mpi', 'ompi4', '2'],
  ['ci', 'mixed-languages', 'ompi4', '4', 'MPIF', 'MPI', 'F08'],
  ['ci', 'long-integers', 'ompi4', '6'],
  ['ci', 'mismatch', 'mpich4', '2'],
  ['ci', 'fatal-mismatch', 'ompi4', '2'],
  ['ci', 'fatal-mismatch', 'mpich4', '2'],
  ['ci', 'refused-alone', 'ompi4', '3'],
  ['ci', 'refused-alone', 'mpich4', '2'],
  ['ci', 'stall', 'mpich4', '2'],
  ['ci', 'timeout', 'ompi4', '3'],
  ['ci', 'dead-peer', 'ompi4', '3'],
  ['ci', 'failed-team', 'ompi4', '3'],
  ['ci', 'fortran', 'ompi4', '6', 'F08'],
  ['ci', 'fortran', 'ompi5', '6', 'MPIF'],
  ['ci', 'fortran', 'mpich4', '6', 'F08'],
  ['ci', 'mpi4py', 'ompi4', '3'],
  ['ci', 'lammps', 'ompi4', '2+1'],
  ['ci', 'hpcc', 'ompi4', '4'],
  ['ci', 'imb', 'impi', '2'],
  ['extended', 'scenarios', 'ompi4', '2', 'huge'],
  ['extended', 'scenarios', 'mpich4', '2', 'huge'],
  ['extended', 'host-takes-over', 'ompi4', '2+1'],
  ['extended', 'gpu', 'ompi4', '2+1'],
  ['extended', 'mismatch', 'ompi4', '2+1'],
  ['extended', 'refused-alone', 'ompi4', '1+1'],
  ['extended', 'stall', 'ompi4', '2+1'],
  ['extended', 'timeout', 'ompi4', '2+1'],
  ['extended', 'dead-peer', 'ompi4', '2+1'],
  ['extended', 'dead-peer', 'mpich4', '2'],
  ['extended', 'failed-team', 'ompi4', '2+1'],
  ['extended', 'mpi4py', 'ompi4', '2+1'],
  ['extended', 'lammps', 'ompi4', '4'],
  ['extended', 'hpcc', 'ompi4', '2+2'],
  ['extended', 'imb', 'impi', '2+1'],
  ['extended', 'fortran', 'ompi4', '3+3', 'MPIF', 'MPI'],
  ['extended', 'fortran', 'ompi5', '6', 'MPI', 'F08'],
  ['extended', 'fortran', 'mpich4', '6', 'MPIF', 'MPI'],
  ['extended', 'fortran', 'mpich5', '6', 'MPIF'],
  ['extended', 'fortran', 'impi', '6', 'MPIF'],
  ['extended', 'long-integers', 'impi', '6'],
  ['extended', 'scenarios', 'ompi4', '1+1', 'guest'],
  ['extended', 'mismatch', 'mpich4', '2', 'nonblocking'],
  ['extended', 'missing-without-keys', 'ompi4', '2'],
  ['extended', 'missing-preload', 'ompi4', '19', '1'],
  ['extended', 'missing-preload', 'ompi4', '2+1', '0', '2'],
  ['extended', 'missing-preload', 'mpich5', '1+1', '0', '1'],
  ['extended', 'invisible', 'mpich5', '1+1'],
  ['extended', 'tools', 'ompi4', '2'],
]
foreach mpi : ['ompi5', 'mpich5', 'impi']
  preload_tests += [
    ['extended', 'legal', mpi, '4'],
    ['extended', 'legal', mpi, '2+1'],
    ['extended', 'differential', mpi, '2+1', '800'],
    ['extended', 'threads', mpi, '2'],
    ['extended', 'requests', mpi, '1+1'],
    ['extended', 'six', mpi, '6'],
    ['extended', 'missing-preload', mpi, '2+1', '2'],
    ['extended', 'late-start', mpi, '2+1'],
    ['extended', 'mismatch', mpi, '2'],
    ['extended', 'fatal-mismatch', mpi, '2'],
    ['extended', 'timeout', mpi, '2'],
  ]
endforeach

gpu_runtime = shared_library('cudart', 'gpu_runtime.c')
preload_test_programs = [gpu_runtime]
foreach abi, mpi : mpi_dependencies
  preload_test_programs += [
    preload_libraries[abi],
    executable('differential-' + abi, differential_sources, 'issue.c', dependencies: mpi),
    executable(
      'scenarios-' + abi,
      scenario_sources,
      files('preload/calls.c', 'preload/guest.c', 'preload/requests.c'),
      c_args: [
        '-DMORE_SCENARIOS_HEADER="preload/scenarios.h"',
        # gcc takes MPICH's MPI_STATUSES_IGNORE for an array with no room.
        cc.get_id() == 'gcc' ? '-Wno-stringop-overflow' : [],
      ],
      dependencies: [mpi, dependency('threads')],
      export_dynamic: true,
    ),
  ]
endforeach

foreach row : preload_tests
  if (row[2].startswith('ompi') ? 'openmpi' : 'mpich') not in preload_libraries
    continue
  endif
  words = []
  foreach i : range(1, row.length())
    words += row[i]
  endforeach
  test(
    'preload ' + ' '.join(words),
    files('check'),
    args: [meson.project_build_root(), words],
    env: {'SANITIZED': get_option('b_sanitize') == 'none' ? '' : '1'},
    depends: preload_test_programs,
    suite: [row[0], 'preload'],
    is_parallel: false,
    timeout: 240,
  )
endforeach

subdir('component')
subdir('shared')

hosts = preload_libraries.keys() + components.keys()
if hosts.length() > 0 and get_option('b_sanitize') == 'none'
  test(
    'hosts installed',
    files('installed'),
    args: [meson.project_build_root(), hosts],
    suite: ['ci', 'preload', 'component'],
    is_parallel: false,
    timeout: 240,
  )
endif
