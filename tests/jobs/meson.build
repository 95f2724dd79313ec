job_programs = {}
foreach name : [
  'answers',
  'arguments',
  'caches',
  'collectives',
  'derived',
  'errors',
  'extremes',
  'neighbors',
  'random',
  'reproducible',
  'requests',
  'resources',
  'teams',
  'threads',
  'uneven',
  'waiting',
]
  job_programs += {
    name: executable(name, name + '.c', dependencies: [support_dep, strata_internal_dep]),
  }
endforeach

foreach name : [
  'answers',
  'arguments',
  'caches',
  'collectives',
  'errors',
  'neighbors',
  'reproducible',
  'teams',
  'uneven',
  'waiting',
]
  test(name, job_programs[name], suite: 'jobs', timeout: 300)
endforeach
foreach name : ['derived', 'requests', 'threads']
  test(name, job_programs[name], suite: ['jobs', 'threads'], timeout: 300)
endforeach
test('resources', job_programs['resources'], suite: 'jobs', timeout: 300)
test('extremes', job_programs['extremes'], suite: 'extended', timeout: 600)

random = job_programs['random']
test('random', random, args: ['--jobs', '20'], suite: 'jobs', timeout: 300)
test('random, more seeds', random, args: ['--seed', '1000', '--jobs', '30', '--max-ranks', '12'], suite: 'ci', timeout: 600)
test('random, large data', random, args: ['--seed', '2000', '--jobs', '6', '--max-ranks', '6', '--max-bytes', '3000000'], suite: 'ci', timeout: 600)
test('random, many ranks', random, args: ['--seed', '3000', '--jobs', '100', '--max-ranks', '40'], suite: 'extended', timeout: 3600)

foreach job : [
  ['jobs', 'mpirun, one node', ['-n', '3']],
  ['jobs', 'mpirun, virtual nodes', ['--layout', '2+1+2']],
  ['jobs', 'mpirun, three hosts', ['--hosts', '2+1+2']],
  ['ci', 'prterun, one node', ['--with', 'prterun', '-n', '3']],
  ['ci', 'prterun, three hosts', ['--with', 'prterun', '--hosts', '2+1+2']],
  ['ci', 'prte and prun, virtual nodes', ['--with', 'prun', '--layout', '2x2']],
  ['extended', '64 ranks on 16 hosts', ['--hosts', '16x4']],
]
  test(
    job[1],
    launch,
    args: [job[2], '--timeout', '280', random, '--launched', '--cases', '72'],
    suite: job[0],
    timeout: 300,
  )
endforeach
