find_library(LIBUNISTRING unistring REQUIRED)

add_library(pd_common STATIC arena.c bulk.c choice.c convert.c cpus.c error.c fields.c file.c histogram.c log.c number.c pool.c spawn.c
                             table.c tensor.c text.c unpack.c)
target_link_libraries(pd_common PUBLIC m PkgConfig::protobuf_c Threads::Threads PRIVATE ${LIBUNISTRING})
