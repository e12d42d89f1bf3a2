pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

add_library(pd_api STATIC access.c describe.c episode.c form.c inputs.c lobby.c outputs.c predict.c publish.c reply.c request.c session.c)
target_link_libraries(pd_api PUBLIC pd_net pd_serve PRIVATE PkgConfig::libsodium)
