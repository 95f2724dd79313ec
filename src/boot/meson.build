pmix = dependency('pmix', required: get_option('pmix'), include_type: 'system')
# strata_init cannot link until src/ml defines strata_init_hosted.
if run_command('grep', '-rqs', '^strata_status strata_init_hosted', '../ml', check: false).returncode() == 0
  boot_sources += files('init.c', pmix.found() ? 'pmix.c' : 'no_pmix.c')
  boot_dependencies += pmix
endif
