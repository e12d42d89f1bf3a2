pkg_check_modules(http_libraries REQUIRED IMPORTED_TARGET json-c libmicrohttpd)

add_library(
  pd_http STATIC
  answer.c body.c buffer.c call.c client.c datatype.c elements.c exchange.c exposition.c head.c inference.c linger.c
  member.c metrics.c outline.c pages.c parameters.c parser.c patience.c question.c response.c route.c sequence.c server.c)
target_link_libraries(pd_http PUBLIC pd_api PRIVATE PkgConfig::http_libraries)
