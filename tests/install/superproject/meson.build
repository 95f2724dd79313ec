project('user', 'c')
strata = dependency('strata', allow_fallback: true)
executable('hosted', 'hosted.c', dependencies: strata)
