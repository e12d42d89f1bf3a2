# The Debian package, which scripts/package builds.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The predictd maintainers <maintainers@predictd.invalid>" CACHE STRING "The package's maintainer")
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
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# These two libraries' symbols would allow older versions than the build does.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libuv1 (>= 1.44.2), libprotobuf-c1 (>= 1.4.1), systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "haproxy, prometheus")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles triggers postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

install(FILES copyright TYPE DOC COMPONENT debian EXCLUDE_FROM_ALL)
foreach(built_in libopenblas-pthread-dev libhdf5-dev libaec-dev zlib1g-dev libonnx-dev librandom123-dev libxxhash-dev
                 uthash-dev)
  install(FILES /usr/share/doc/${built_in}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${built_in}
          COMPONENT debian EXCLUDE_FROM_ALL)
endforeach()
install(FILES lintian-overrides DESTINATION share/lintian/overrides RENAME predictd COMPONENT debian EXCLUDE_FROM_ALL)

function(install_changelog file name)
  file(ARCHIVE_CREATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${name}.gz PATHS ${file} FORMAT raw COMPRESSION GZip
       COMPRESSION_LEVEL 9)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.gz TYPE DOC COMPONENT debian EXCLUDE_FROM_ALL)
endfunction()

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(changelog.in changelog @ONLY)
install_changelog(${CMAKE_CURRENT_BINARY_DIR}/changelog changelog.Debian)
install_changelog(${PROJECT_SOURCE_DIR}/CHANGELOG.md changelog)

include(CPack)
