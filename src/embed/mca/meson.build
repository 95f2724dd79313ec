# Components are built against Open MPI's internal headers, which only version 4.1 has in this form.
components = {}
component_mpi = dependency(
  'ompi-c',
  version: ['>=4.1', '<4.2'],
  include_type: 'system',
  required: false,
)
component_args = []
component_headers_found = false
if component_mpi.found()
  openmpi_include = component_mpi.get_variable('includedir')
  foreach folder : ['openmpi', 'openshmem']
    component_args += '-isystem' + openmpi_include / folder
  endforeach
  component_headers_found = cc.has_header(
    'ompi/mca/coll/coll.h',
    args: component_args,
    dependencies: component_mpi,
  )
  component_dependencies = [
    embed_dependencies,
    component_mpi,
    cc.find_library('open-pal', dirs: component_mpi.get_variable('libdir'), required: false),
  ]
endif
component_sources = embed_shared_sources + files('mca.c')
component_settings = {
  'name_prefix': '',
  'c_args': component_args,
  'include_directories': [embed_include, include_directories('stand-ins')],
  'gnu_symbol_visibility': 'hidden',
  # Each has a Strata of its own, which a program that links libstrata must not replace in part.
  'link_args': '-Wl,--exclude-libs,ALL',
  'install': true,
  'install_dir': get_option('libdir') / 'openmpi',
}
