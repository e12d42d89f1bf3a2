add_library(
  pd_loadtest STATIC
  chart.c connection.c driver.c inputs.c objective.c options.c outputs.c poller.c quantity.c report_html.c
  report_json.c report_text.c result.c run.c saved.c schedule.c summary.c sweep.c tally.c timeline.c)
target_link_libraries(pd_loadtest PUBLIC pd_client pd_ctl_output pd_tensor_file)

add_executable(predictload main.c)
target_link_libraries(predictload PRIVATE pd_loadtest)
add_subdirectory(bench)
add_subdirectory(soak)

add_executable(bare_loop EXCLUDE_FROM_ALL check/bare_loop.c)
target_link_libraries(bare_loop PRIVATE pd_loadtest)
