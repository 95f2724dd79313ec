# Each folder adds to these. The core is everything but start-up by PMIx.
core_sources = []
core_libraries = []
core_dependencies = [dependency('threads'), cc.find_library('m', required: false)]
boot_sources = []
boot_dependencies = []

subdir('base')
subdir('op')
subdir('sbgp')
subdir('bcol')
subdir('ofi')
subdir('ml')
subdir('boot')

core = static_library(
  'strata-core',
  core_sources,
  link_whole: core_libraries,
  include_directories: internal_include,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
boot = static_library(
  'strata-boot',
  boot_sources,
  include_directories: internal_include,
  dependencies: boot_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
libstrata = shared_library(
  'strata',
  link_whole: [core, boot],
  dependencies: core_dependencies + boot_dependencies,
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,-Bsymbolic-functions',  # the blocking functions reach strata_run without the PLT
  ],
  link_depends: 'exports.map',
  version: meson.project_version(),
  install: true,
)

# For programs that use only strata.h.
strata_dep = declare_dependency(link_with: libstrata, include_directories: public_include)
meson.override_dependency('strata', strata_dep)
# For hosts that carry their own copy and bring their own start-up.
strata_hosted_dep = declare_dependency(
  link_with: core,
  include_directories: public_include,
  dependencies: core_dependencies,
)
# For tools and tests that look inside.
strata_internal_dep = declare_dependency(
  link_with: [boot, core],
  include_directories: internal_include,
  dependencies: core_dependencies + boot_dependencies,
)

subdir('embed')
