add_executable(predictd-import main.c)
target_link_libraries(predictd-import PRIVATE pd_common)

add_library(pd_import_launch STATIC launch.c)
target_link_libraries(pd_import_launch PUBLIC pd_common)
add_dependencies(pd_import_launch predictd-import)
