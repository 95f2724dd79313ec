core_sources += files('rules.c')
core_sources += files(
  'compose.c',
  'compose_blocks.c',
  'compose_direct.c',
  'compose_vectors.c',
  'default_rules.c',
  'schedule.c',
  'shape.c',
  'topology.c',
)
