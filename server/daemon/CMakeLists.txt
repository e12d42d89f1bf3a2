pkg_check_modules(libyaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(
  pd_daemon STATIC
  balance.c daemon.c flags.c janitor.c loading.c model_folder.c parent.c probe.c reload.c roll_call.c service.c settings.c
  settings_agent.c settings_file.c settings_keys.c signals.c sockets.c team.c update.c updater.c worker.c
  worker_thread.c yaml_file.c)
target_link_libraries(pd_daemon PUBLIC pd_api pd_http pd_import_launch PRIVATE PkgConfig::libsystemd PkgConfig::libyaml)

add_executable(predictd main.c)
target_link_libraries(predictd PRIVATE pd_daemon)
