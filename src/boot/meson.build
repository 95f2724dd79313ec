pmix = dependency('pmix', required: get_option('pmix'), include_type: 'system')
boot_sources += files('init.c', 'launcher.c', 'pmi1.c', pmix.found() ? 'pmix.c' : 'no_pmix.c')
# The library is loaded at run time.
if pmix.found()
  boot_dependencies += pmix.partial_dependency(compile_args: true, includes: true)
  boot_sources += configure_file(
    output: 'pmix_folder.h',
    configuration: {'PMIX_FOLDER': '"@0@"'.format(pmix.get_variable('libdir'))},
  )
endif
