find_program(SCDOC scdoc REQUIRED)

foreach(page predictd.1 predictd-import.1 predictctl.1 predictload.1 predictd.yaml.5)
  add_custom_command(
    OUTPUT ${page}.gz
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/render ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_CURRENT_SOURCE_DIR}/${page}.scd
            > ${page}
    COMMAND gzip -9nf ${page}
    DEPENDS ${page}.scd render from_help.awk ../config/predictd.yaml ${programs})
  string(REGEX MATCH "[0-9]$" section ${page})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section}
          COMPONENT manual)
  list(APPEND pages ${page}.gz)
endforeach()

add_custom_target(man ALL DEPENDS ${pages})
