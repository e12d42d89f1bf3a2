/* Puts each node after those whose results it uses, in subgraphs too. Nodes
 * that are in order stay so. Refuses cycles, and names defined twice or never. */
#ifndef PD_IMPORT_ORDER_H
#define PD_IMPORT_ORDER_H

#include "import/onnx/messages.h"

void pd_order_nodes(pd_job *job, Onnx__GraphProto *graph);

#endif
