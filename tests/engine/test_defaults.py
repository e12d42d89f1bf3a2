"""An attribute that is left out has the default that ONNX's schema gives it, in every version of its operator."""

import copy

import numpy as np
from engine.node_cases import models_by_operator
from engine.runner import Refused
from onnx import AttributeProto, defs

CASES_PER_OPERATOR = 4


def defaults_of(schema):
    attributes = schema.attributes.values()
    return [each.default_value for each in attributes if each.default_value.type != AttributeProto.UNDEFINED]


def variant(model, schema, default, is_spelled):
    model = copy.deepcopy(model)
    node = model.graph.node[0]
    kept = [each for each in node.attribute if each.name != default.name]
    del node.attribute[:]
    node.attribute.extend(kept + [default] * is_spelled)
    for opset in model.opset_import:
        opset.version = schema.since_version if opset.domain else max(schema.since_version, 7)
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    return model


def outcome(engine, model, arrays):
    try:
        return engine.run(model, arrays, imported=False)
    except Refused:
        return None


def test_leaving_an_attribute_out_is_the_same_as_giving_its_default(engine):
    compared = 0
    for schema in defs.get_all_schemas_with_history():
        if (
            not schema.domain
            and defs.get_schema(schema.name, max(schema.since_version, 7)).since_version != schema.since_version
        ):
            continue
        for model, arrays in models_by_operator().get(schema.name, [])[:CASES_PER_OPERATOR]:
            for default in defaults_of(schema):
                absent, given = (outcome(engine, variant(model, schema, default, how), arrays) for how in (False, True))
                np.testing.assert_equal(absent, given, f"{default.name} of {schema.name}-{schema.since_version}")
                compared += given is not None
    assert compared > 1000
