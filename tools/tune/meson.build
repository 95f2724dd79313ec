# Without the timing code, so that a test can put known times in its place.
tune_sources = files('candidate.c', 'output.c', 'search.c')

strata_tune = executable(
  'strata-tune',
  'main.c',
  tune_sources,
  dependencies: [measure_dep, tool_dep],
  install: true,
  install_rpath: tool_rpath,
)
installed_tools += strata_tune
