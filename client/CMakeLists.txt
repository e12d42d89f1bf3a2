add_subdirectory(c)
add_subdirectory(ctl)
add_subdirectory(python)
