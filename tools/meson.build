subdir('bench')
subdir('info')
subdir('sim')
subdir('tune')
