# A copy of the library in which any call can be made to fail. It is quick to compile unoptimised.
sabotaged = static_library(
  'sabotaged',
  core_sources + boot_sources,
  c_args: [
    ['-include', meson.current_source_dir() / 'fallible.h'],
    ['-O0', '-U_FORTIFY_SOURCE', '-Wno-unused-value'],
  ],
  link_with: core_libraries,
  include_directories: internal_include,
  dependencies: core_dependencies + boot_dependencies,
)
sabotage_dep = declare_dependency(
  sources: files('sabotage.c'),
  compile_args: pmix.found() ? '-DWITH_PMIX' : [],
  link_with: [fault_library, sabotaged],
  dependencies: [support_dep, core_dependencies, boot_dependencies],
)

tuning_file = meson.project_source_root() / 'tests/base/samples/tuning-v1.ini'
setup_hosted = executable(
  'hosted',
  'hosted.c',
  c_args: '-DTUNING_FILE="@0@"'.format(tuning_file),
  dependencies: [sabotage_dep, hwloc],
)

test('setup', setup_hosted, args: 'test_on_a_*', suite: 'jobs', timeout: 600)
test('setup-on-nodes', setup_hosted, args: 'test_on_virtual_*', suite: 'ci', timeout: 600)
# Counting lines adds calls of its own.
if not get_option('b_coverage')
  test('setup-covered', find_program('covered'), args: libstrata, suite: ['unit', 'unsanitized'])
endif
test('setup-once', setup_hosted, args: '*_once', suite: 'ci', timeout: 300)
if not pmix.found()
  subdir_done()
endif

setup_launched = executable('launched', 'launched.c', dependencies: sabotage_dep)
fail_pmix = find_program('fail-pmix')
test('setup-pmix', fail_pmix, args: [setup_launched, '1', '-n', '3'], suite: 'ci', timeout: 300)
test(
  'setup-in-full',
  find_program('in-full'),
  args: [libstrata, setup_hosted, setup_launched],
  suite: ['extended', 'unsanitized'],
  timeout: 1800,
)
