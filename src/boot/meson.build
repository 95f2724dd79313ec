pmix = dependency('pmix', required: get_option('pmix'), include_type: 'system')
boot_sources += files('init.c', pmix.found() ? 'pmix.c' : 'no_pmix.c')
boot_dependencies += pmix
