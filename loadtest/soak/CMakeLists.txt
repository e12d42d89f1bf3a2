add_executable(soak-driver actor.c main.c mix.c publisher.c reference.c web_actor.c)
target_link_libraries(soak-driver PRIVATE pd_loadtest m)
