# The plan checker in the tests uses the engine too.
engine_dep = declare_dependency(
  link_with: static_library(
    'engine',
    files(
      'engine/bounds.c',
      'engine/data.c',
      'engine/flight.c',
      'engine/levels.c',
      'engine/map.c',
      'engine/network.c',
      'engine/past.c',
      'engine/queue.c',
      'engine/races.c',
      'engine/run.c',
      'engine/tape.c',
    ),
    include_directories: [internal_include, tool_include],
  ),
  include_directories: include_directories('.'),
  dependencies: tool_dep,
)

strata_sim = executable(
  'strata-sim',
  files('main.c', 'options.c', 'report.c', 'timeline.c'),
  dependencies: engine_dep,
  install: true,
  install_rpath: tool_rpath,
)
installed_tools += strata_sim
