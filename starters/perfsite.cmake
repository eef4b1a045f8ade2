# Makes clang, GCC and nvcc write the records that perfsite reads. Needs CMake 3.20.
# Include it after project(), or name it in CMAKE_PROJECT_INCLUDE.
include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "perfsite.cmake needs CMake 3.20; add -g -fsave-optimization-record to your flags instead")
endif()
if(MSVC)
  message(WARNING "perfsite.cmake does nothing for cl or clang-cl; build with clang or GCC")
  return()
endif()
# CMAKE_PROJECT_INCLUDE would otherwise leave these policies set in the project.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# Tells perfsite the folder that each compiler ran in.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

foreach(_perfsite_language C CXX CUDA HIP)
  set(_perfsite_compilers "${_perfsite_language},Clang,AppleClang,IntelLLVM,GNU")
  add_compile_options("$<$<COMPILE_LANG_AND_ID:${_perfsite_compilers}>:-g;-fsave-optimization-record>")
  # With LTO, the vectorizer runs in the link.
  add_link_options("$<HOST_LINK:$<$<LINK_LANG_AND_ID:${_perfsite_compilers}>:-fsave-optimization-record>>")
endforeach()
add_compile_options("$<$<COMPILE_LANG_AND_ID:HIP,Clang>:-Rpass-analysis=kernel-resource-usage>")
# ptxas prints its figures. Save the build's output to a file that ends in .log.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xptxas=-v>")
add_compile_options("$<$<COMPILE_LANG_AND_ID:CUDA,Clang>:SHELL:-Xcuda-ptxas -v>")

# clang gives the host and every GPU one record file, and the host overwrites the rest.
# This names a file for each source and architecture, under perfsite/ in the build folder.
function(_perfsite_name_gpu_records target source)
  get_target_property(folder ${target} SOURCE_DIR)
  get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${folder}")
  get_source_file_property(language "${source}" TARGET_DIRECTORY ${target} LANGUAGE)
  if(NOT language MATCHES "^(CUDA|HIP)$")
    return()
  endif()
  get_target_property(architectures ${target} ${language}_ARCHITECTURES)
  list(TRANSFORM architectures REPLACE "^([0-9]+[a-z]?)(-real|-virtual)?$" "sm_\\1")
  list(FILTER architectures INCLUDE REGEX "^(sm_|gfx)")

  get_filename_component(name "${source}" NAME)
  string(MD5 hash "${source}")
  string(SUBSTRING ${hash} 0 8 hash)
  set(records "${CMAKE_BINARY_DIR}/perfsite/${target}")
  file(MAKE_DIRECTORY "${records}")
  # Other targets may compile the same source.
  set(applies "$<AND:$<COMPILE_LANG_AND_ID:${language},Clang>,$<STREQUAL:$<TARGET_PROPERTY:NAME>,${target}>>")
  foreach(architecture IN LISTS architectures)
    set(file "${records}/${name}-${hash}-$<CONFIG>-${architecture}.opt.yaml")
    set_property(SOURCE "${source}" TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
      "$<${applies}:-Xarch_${architecture}>" "$<${applies}:-foptimization-record-file=${file}>")
  endforeach()
endfunction()

function(_perfsite_visit folder)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT languages MATCHES "CUDA|HIP")
    return()
  endif()
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    string(GENEX_STRIP "${sources}" sources)
    foreach(source IN LISTS sources)
      _perfsite_name_gpu_records(${target} "${source}")
    endforeach()
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _perfsite_visit("${child}")
  endforeach()
endfunction()

# Runs once every target is known.
cmake_language(DEFER CALL _perfsite_visit "${CMAKE_CURRENT_SOURCE_DIR}")
cmake_policy(POP)
