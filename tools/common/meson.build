# Headers are included as "common/tool.h".
tool_include = include_directories('..')
tool_dep = declare_dependency(
  link_with: static_library(
    'tool',
    files('tool.c'),
    include_directories: [internal_include, tool_include],
  ),
  include_directories: tool_include,
  dependencies: strata_internal_dep,
)
