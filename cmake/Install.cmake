# What `cmake --install` installs. Components: `programs`, `library`, and `python`, which only the wheel asks for.

include(CMakePackageConfigHelpers)

# The importer lies beside the programs that run it.
set(programs predictd predictd-import predictctl predictload)
install(TARGETS ${programs} COMPONENT programs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/predictd)
set_target_properties(predictd_shared PROPERTIES EXPORT_NAME predictd)
install(TARGETS predictd_shared EXPORT predictd COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES client/c/predictd.h common/predictd_types.h TYPE INCLUDE COMPONENT library)
install(EXPORT predictd NAMESPACE predictd:: FILE predictdConfig.cmake DESTINATION ${config_folder} COMPONENT library)
write_basic_package_version_file(predictdConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/predictdConfigVersion.cmake DESTINATION ${config_folder} COMPONENT library)

# Paths relative to the .pc file stay right under `cmake --install --prefix`, and if the tree is moved.
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pc_folder} OUTPUT_VARIABLE pc_to_include)
configure_file(cmake/predictd.pc.in predictd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/predictd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

if(PREDICTD_PYTHON)
  install(TARGETS pd_python DESTINATION predictd COMPONENT python EXCLUDE_FROM_ALL)
  install(TARGETS ${programs} DESTINATION predictd/bin COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES client/python/predictd_commands.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endif()
