# What `cmake --install` installs. Its components are `programs`, `library`, `service` and `manual`, and two that
# must be asked for: `settings`, which lie outside the prefix, and `python`, for the wheel.

include(CMakePackageConfigHelpers)

# Made now, or `sudo cmake --install` would leave them to root, and the user's next installation would fail.
file(TOUCH ${PROJECT_BINARY_DIR}/install_manifest.txt ${PROJECT_BINARY_DIR}/install_manifest_settings.txt)

# The importer lies beside the programs that run it.
set(programs predictd predictd-import predictctl predictload)
install(TARGETS ${programs} COMPONENT programs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/predictd)
set_target_properties(predictd_shared PROPERTIES EXPORT_NAME predictd)
install(TARGETS predictd_shared EXPORT predictd COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES client/c/predictd.h ${PROJECT_BINARY_DIR}/include/predictd_types.h TYPE INCLUDE COMPONENT library)
install(EXPORT predictd NAMESPACE predictd:: FILE predictdConfig.cmake DESTINATION ${config_folder} COMPONENT library)
write_basic_package_version_file(predictdConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/predictdConfigVersion.cmake DESTINATION ${config_folder} COMPONENT library)

# Paths relative to the .pc file stay right under `cmake --install --prefix`, and if the tree is moved.
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pc_folder} OUTPUT_VARIABLE pc_to_include)
configure_file(cmake/predictd.pc.in predictd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/predictd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

# systemd looks in these folders under both /usr and /usr/local.
install(DIRECTORY systemd/ DESTINATION lib/systemd/system COMPONENT service FILES_MATCHING PATTERN "predictd*")
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME predictd.conf COMPONENT service)

install(DIRECTORY DESTINATION /var/lib/predictd/models COMPONENT settings EXCLUDE_FROM_ALL)
install(CODE "
  if(NOT EXISTS \"\$ENV{DESTDIR}/etc/predictd/predictd.yaml\")
    file(INSTALL \"${PROJECT_SOURCE_DIR}/config/predictd.yaml\" DESTINATION /etc/predictd)
  endif()" COMPONENT settings EXCLUDE_FROM_ALL)

# Laid out as in the source, so that the pages' links hold.
install(FILES README.md TYPE DOC COMPONENT manual)
install(DIRECTORY docs config TYPE DOC COMPONENT manual)
install(FILES proto/predictd.proto DESTINATION ${CMAKE_INSTALL_DOCDIR}/proto COMPONENT manual)

if(NOT SKBUILD)
  add_subdirectory(man)
  add_subdirectory(packaging)
endif()

if(PREDICTD_PYTHON)
  install(TARGETS pd_python DESTINATION predictd COMPONENT python EXCLUDE_FROM_ALL)
  install(TARGETS ${programs} DESTINATION predictd/bin COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES client/python/predictd_commands.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endif()
