/* sbx-formats.so: XML and YAML as JSON, through Expat and LibYAML. */
#include <expat.h>
#include <yaml.h>

#include "common/text.h"
#include "launcher/policy/tool_format.h"

static int too_deep(struct sbx_error *err)
{
	return error_set(err, -E2BIG, "it is nested more than %d deep", TOOL_FORMAT_DEPTH_LIMIT);
}

/* An element becomes its text; or an object with a list of its children for each of their names. */
struct xml_reader {
	json_t *open[TOOL_FORMAT_DEPTH_LIMIT]; /* the document, then each open element */
	size_t depth;
	struct buffer text;
	int failure;
};

static void xml_start(void *data, const char *name, const char **attributes)
{
	struct xml_reader *reader = data;

	(void)attributes;
	if (reader->depth + 1 == ARRAY_SIZE(reader->open))
		reader->failure = -E2BIG;
	if (reader->failure)
		return;

	json_t *parent = reader->open[reader->depth], *element = json_object();
	if (!json_object_get(parent, name))
		json_object_set_new(parent, name, json_array());
	if (json_array_append_new(json_object_get(parent, name), element) < 0)
		reader->failure = -ENOMEM;
	reader->open[++reader->depth] = element;
	buffer_truncate(&reader->text, 0);
}

static void xml_text(void *data, const char *text, int size)
{
	struct xml_reader *reader = data;

	if (buffer_append(&reader->text, text, (size_t)size) < 0)
		reader->failure = -ENOMEM;
}

static void xml_end(void *data, const char *name)
{
	struct xml_reader *reader = data;

	if (reader->failure || json_object_size(reader->open[reader->depth--]) > 0)
		return;

	json_t *siblings = json_object_get(reader->open[reader->depth], name);
	json_t *text = json_string(reader->text.size ? reader->text.data : "");
	if (json_array_set_new(siblings, json_array_size(siblings) - 1, text) < 0)
		reader->failure = -ENOMEM;
}

int formats_read_xml(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	struct xml_reader reader = { .open = { out } };
	int r = 0;

	XML_Parser parser = XML_ParserCreate(NULL);
	if (!parser)
		return error_oom(err);
	XML_SetUserData(parser, &reader);
	XML_SetElementHandler(parser, xml_start, xml_end);
	XML_SetCharacterDataHandler(parser, xml_text);
	if (XML_Parse(parser, text, (int)size, true) != XML_STATUS_OK)
		r = error_set(err, -EINVAL, "line %lu: %s",
			      (unsigned long)XML_GetCurrentLineNumber(parser),
			      XML_ErrorString(XML_GetErrorCode(parser)));
	else if (reader.failure)
		r = reader.failure == -E2BIG ? too_deep(err) : error_oom(err);
	XML_ParserFree(parser);
	buffer_clear(&reader.text);
	return r;
}

struct yaml_reader {
	yaml_document_t document;
	size_t count; /* of values made, which aliases can multiply */
	bool too_large;
};

/* Each scalar becomes a string. */
static json_t *yaml_convert(struct yaml_reader *reader, int index, unsigned depth)
{
	const yaml_node_t *node = yaml_document_get_node(&reader->document, index);

	reader->too_large = depth == TOOL_FORMAT_DEPTH_LIMIT || ++reader->count > JSON_MAX_VALUES;
	if (reader->too_large)
		return NULL;
	if (node->type == YAML_SCALAR_NODE)
		return json_text((const char *)node->data.scalar.value);

	if (node->type == YAML_SEQUENCE_NODE) {
		_cleanup_json_ json_t *list = json_array();

		for (const yaml_node_item_t *item = node->data.sequence.items.start;
		     item < node->data.sequence.items.top; item++)
			if (json_array_append_new(list, yaml_convert(reader, *item, depth + 1)) < 0)
				return NULL;
		return TAKE_PTR(list);
	}

	_cleanup_json_ json_t *map = json_object();
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);

		if (key->type == YAML_SCALAR_NODE &&
		    json_object_set_new_nocheck(map, (const char *)key->data.scalar.value,
						yaml_convert(reader, pair->value, depth + 1)) < 0)
			return NULL;
	}
	return TAKE_PTR(map);
}

static int yaml_fill(struct yaml_reader *reader, json_t *out, struct sbx_error *err)
{
	if (!yaml_document_get_root_node(&reader->document))
		return 0;

	_cleanup_json_ json_t *root = yaml_convert(reader, 1, 0);
	if (!root)
		return reader->too_large ? error_set(err, -E2BIG, "it is too large or too deep")
					 : error_oom(err);
	if (json_is_string(root) && json_string_length(root) == 0)
		return 0;
	if (!json_is_object(root))
		return error_set(err, -EINVAL, "expected lines of KEY: VALUE");
	return json_object_update(out, root) < 0 ? error_oom(err) : 0;
}

int formats_read_yaml(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	struct yaml_reader reader = { 0 };
	yaml_parser_t parser;
	int r;

	if (!yaml_parser_initialize(&parser))
		return error_oom(err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
	if (yaml_parser_load(&parser, &reader.document)) {
		r = yaml_fill(&reader, out, err);
		yaml_document_delete(&reader.document);
	} else if (parser.error == YAML_MEMORY_ERROR) {
		r = error_oom(err);
	} else {
		r = error_set(err, -EINVAL, "line %zu: %s", parser.problem_mark.line + 1,
			      parser.problem);
	}
	yaml_parser_delete(&parser);
	return r;
}
