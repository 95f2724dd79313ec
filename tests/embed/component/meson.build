# By framework and suite, check's arguments: the test, the ranks on each host, and more.
component_tests = {
  'coll': {
    'jobs': [
      'differential 4 480',
      'legal 4',
      'requests 3',
      'first-calls 5',
      'mismatch 2 mismatch nonblocking mismatch persistent',
      'fortran 3',
    ],
    'ci': [
      'differential 3+2 320',
      'requests 2+1',
      'threads 2',
      'fatal-mismatch 2',
      'refused-alone 3',
      'stall 3',
      'stall 3 nonblocking',
      'timeout 2 nonblocking',
      'dead-peer 3',
      'dead-peer 3 nonblocking',
      'failed-team 2',
      'parameters 2',
      'host-takes-over 2',
    ],
    'extended': [
      'legal 2+2',
      'first-calls 3+2',
      'threads 2+1',
      'mismatch 2+1 mismatch nonblocking mismatch persistent',
      'stall 2+1 nonblocking',
      'timeout 2+1',
      'timeout 3 persistent',
      'dead-peer 2+1 nonblocking',
      'dead-peer 3 persistent',
      'over-others 2+2',
      'spawn 2',
      'fortran 2+1',
    ],
  },
  'scoll': {
    'jobs': ['shmem 4'],
    'ci': ['shmem 2+1', 'shmem-fallback 3', 'shmem-mismatch 2'],
    'extended': ['shmem-timeout 2'],
  },
}

component_programs = {}
if 'coll' in components
  component_programs += {
    'coll': [
      executable(
        'differential',
        differential_sources,
        'issue.c',
        include_directories: embed_tests_include,
        dependencies: component_mpi,
      ),
      executable(
        'scenarios',
        scenario_sources,
        'requests.c',
        c_args: '-DMORE_SCENARIOS=request_scenarios',
        include_directories: embed_tests_include,
        dependencies: [component_mpi, dependency('threads')],
        export_dynamic: true,
      ),
    ],
  }
endif
if 'scoll' in components
  component_programs += {
    'scoll': executable(
      'openshmem',
      'openshmem.c',
      dependencies: [component_mpi, oshmem, support_dep, strata_dep],
    ),
  }
endif

foreach framework, programs : component_programs
  foreach suite, rows : component_tests[framework]
    foreach row : rows
      test(
        'component ' + row,
        files('check'),
        args: [meson.project_build_root(), row.split()],
        env: {'SANITIZED': get_option('b_sanitize') == 'none' ? '' : '1'},
        depends: [components[framework], programs, gpu_runtime],
        suite: [suite, 'component'],
        is_parallel: false,
        timeout: 240,
      )
    endforeach
  endforeach
endforeach
