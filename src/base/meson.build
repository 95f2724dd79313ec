core_sources += files('status.c')
