pkg_check_modules(libyaml REQUIRED IMPORTED_TARGET yaml-0.1)

add_library(
  pd_daemon STATIC
  balance.c daemon.c flags.c loading.c parent.c probe.c settings.c settings_agent.c settings_file.c settings_keys.c
  team.c update.c updater.c worker.c yaml_file.c)
target_link_libraries(pd_daemon PUBLIC pd_api pd_import_launch PRIVATE PkgConfig::libyaml)

add_executable(predictd main.c)
target_link_libraries(predictd PRIVATE pd_daemon)
