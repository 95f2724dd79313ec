# Headers are included as "common/tool.h".
tool_include = include_directories('..')
tool_dep = declare_dependency(
  link_with: static_library(
    'tool',
    files('format.c', 'json.c', 'query.c', 'tool.c'),
    include_directories: [internal_include, tool_include],
  ),
  include_directories: tool_include,
  dependencies: strata_internal_dep,
)
