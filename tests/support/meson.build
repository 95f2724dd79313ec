launch = find_program('launch')
on_hosts = find_program('../../bench/on-hosts')

# Goes with strata_dep, or for mix.h and venue.h with strata_internal_dep.
support_dep = declare_dependency(
  link_with: static_library(
    'support',
    files(
      'check.c',
      'job.c',
      'mix.c',
      'reference.c',
      'shape.c',
      'strided.c',
      'trial.c',
      'venue.c',
    ),
    include_directories: internal_include,
    dependencies: dependency('libfabric').partial_dependency(compile_args: true, includes: true),
  ),
  include_directories: [internal_include, include_directories('..')],
  dependencies: [cmocka, measure_dep, dependency('dl'), dependency('threads'), cc.find_library('m')],
)
