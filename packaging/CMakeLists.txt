# The Debian package, which scripts/package builds.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The predictd maintainers <root@localhost>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "low-latency inference daemon for Keras and ONNX models")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Serves small neural networks to simulators over shared memory, Unix sockets,
TCP and HTTP. This package has the daemon and its systemd units, predictctl,
predictload, and the C library with its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_COMPONENTS_ALL programs library service settings manual debian)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "haproxy, prometheus")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles triggers postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

install(FILES copyright TYPE DOC COMPONENT debian EXCLUDE_FROM_ALL)
foreach(built_in libopenblas-pthread-dev librandom123-dev libonnx-dev libxxhash-dev uthash-dev)
  install(FILES /usr/share/doc/${built_in}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${built_in}
          COMPONENT debian EXCLUDE_FROM_ALL)
endforeach()
install(FILES ../CHANGELOG.md TYPE DOC COMPONENT manual)
install(FILES lintian-overrides DESTINATION share/lintian/overrides RENAME predictd COMPONENT debian EXCLUDE_FROM_ALL)

include(CPack)
