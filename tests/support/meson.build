launch = find_program('launch')
on_hosts = find_program('../../bench/on-hosts')

# Goes with strata_dep or strata_internal_dep. Headers are included as "support/job.h".
support_dep = declare_dependency(
  link_with: static_library(
    'support',
    files('check.c', 'job.c'),
    include_directories: internal_include,
  ),
  include_directories: [internal_include, include_directories('..')],
  dependencies: [cmocka, dependency('dl'), dependency('threads')],
)
