set(sources agent.c backoff.c buffer.c call.c client.c dial.c episode.c forms.c lineage.c link.c listing.c
            model.c model_file.c pieces.c publish.c sampler.c status.c tickets.c)
set(public_headers ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/common)

# Our own programs link the client statically, so that they run from anywhere.
add_library(pd_client STATIC ${sources})
target_include_directories(pd_client PUBLIC ${public_headers})
target_link_libraries(pd_client PUBLIC pd_proto)

add_library(predictd_shared SHARED $<TARGET_OBJECTS:pd_client>)
target_link_libraries(predictd_shared PRIVATE pd_proto)
set_target_properties(predictd_shared PROPERTIES OUTPUT_NAME predictd VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})
