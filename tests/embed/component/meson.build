test('example host', files('example.sh'), args: example_host, suite: 'jobs', timeout: 120)

# Each row is a suite, then check's arguments: the test, the ranks on each host, and more.
component_tests = {
  'coll': [
    ['jobs', 'differential', '4', '480'],
    ['jobs', 'legal', '4'],
    ['jobs', 'requests', '3'],
    ['jobs', 'first-calls', '5'],
    ['jobs', 'errors', '2'],
    ['jobs', 'fortran', '3'],
    ['ci', 'differential', '3+2', '320'],
    ['ci', 'requests', '2+1'],
    ['ci', 'threads', '2'],
    ['ci', 'timeout', '2'],
    ['ci', 'parameters', '2'],
    ['ci', 'host-takes-over', '2'],
    ['extended', 'legal', '2+2'],
    ['extended', 'first-calls', '3+2'],
    ['extended', 'threads', '2+1'],
    ['extended', 'errors', '2+1'],
    ['extended', 'over-others', '2+2'],
    ['extended', 'spawn', '2'],
    ['extended', 'fortran', '2+1'],
  ],
  'scoll': [
    ['jobs', 'shmem', '4'],
    ['ci', 'shmem', '2+1'],
    ['ci', 'shmem-fallback', '3'],
    ['ci', 'shmem-mismatch', '2'],
  ],
}

component_programs = {}
if 'coll' in components
  component_programs += {
    'coll': [
      preload_test_programs[0],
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
  foreach row : component_tests[framework]
    words = []
    foreach i : range(1, row.length())
      words += row[i]
    endforeach
    test(
      'component ' + ' '.join(words),
      files('check'),
      args: [meson.project_build_root(), words],
      env: {'SANITIZED': get_option('b_sanitize') == 'none' ? '' : '1'},
      depends: [components[framework], programs],
      suite: [row[0], 'component'],
      is_parallel: false,
      timeout: 240,
    )
  endforeach
endforeach
