strata_info = executable(
  'strata-info',
  files('call.c', 'hierarchy.c', 'main.c', 'sections.c', 'subject.c'),
  dependencies: tool_dep,
  install: true,
  install_rpath: tool_rpath,
)
installed_tools += strata_info
