subdir('component')
