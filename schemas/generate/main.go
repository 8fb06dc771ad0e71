// Generate writes the files in schemas/ from the Go types that they describe.
// Run it with make schemas.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trust"
)

type object = map[string]any

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join("schemas", name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the content of each file, by its path inside schemas/.
func generate() (map[string][]byte, error) {
	openAPI, err := node.OpenAPI(context.Background())
	if err != nil {
		return nil, err
	}
	documents := map[string]any{
		"openapi.json": openAPI,
		"message.json": messageSchema("A sender's own CloudEvent", object{"type": "string", "not": object{"pattern": `^parley\.`}}),
		"events/" + mesh.BareMessageType + ".json": messageSchema(mesh.BareMessageType, object{"const": mesh.BareMessageType}, "data"),
	}
	categories := map[string][]string{}
	for category := range node.Catalog().All() {
		for _, fact := range category.Facts {
			eventType := fact.Header().Type
			categories[eventType] = append(categories[eventType], category.Name)
			documents["events/"+eventType+".json"] = factSchema(anyOf(categories[eventType]), fact)
		}
	}
	files := map[string][]byte{}
	for name, document := range documents {
		content, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		files[name] = append(content, '\n')
	}
	return files, nil
}

// anyOf is a category whose name is a pattern for each of those, since a fact can be in several kinds of stream.
func anyOf(names []string) event.Category {
	if len(names) == 1 {
		return event.Category{Name: names[0]}
	}
	return event.Category{Name: "(" + strings.Join(slices.Sorted(slices.Values(names)), "|") + ")"}
}

func messageSchema(title string, eventType object, required ...string) object {
	return eventSchema(title, mesh.MessageStreams, object{
		"type":          eventType,
		"parleyaddress": object{"type": "string", "pattern": `^(broadcast|(unicast|multicast)\.[A-Za-z0-9_:-]{1,100})$`},
	}, append(required, "parleyaddress")...)
}

func factSchema(category event.Category, fact event.Fact) object {
	registry := rest.NewSchemaRegistry("#/$defs/")
	header := fact.Header()
	properties := object{
		"type":            object{"const": header.Type},
		"datacontenttype": object{"const": event.JSON},
		"data":            registry.Schema(reflect.TypeOf(fact), true, ""),
	}
	required := []string{"time", "datacontenttype", "data"}
	if header.Address != "" {
		required = append(required, "parleyaddress")
	}
	for _, definition := range registry.Map() {
		// A type keeps its version when it gains a field.
		definition.AdditionalProperties = true
	}
	schema := eventSchema(header.Type, category, properties, required...)
	schema["$defs"] = registry.Map()
	return schema
}

func eventSchema(title string, category event.Category, properties object, required ...string) object {
	text := object{"type": huma.TypeString, "minLength": 1}
	instant := object{"type": huma.TypeString, "format": "date-time"}
	maps.Copy(properties, object{
		"specversion":    object{"const": event.SpecVersion},
		"id":             text,
		"source":         text,
		"time":           instant,
		"parleystream":   object{"type": huma.TypeString, "pattern": `^[a-z0-9_]+\.` + category.Name + `-.+$`},
		"parleyrevision": object{"type": huma.TypeString, "pattern": `^(0|[1-9][0-9]*)$`},
		"parleytime":     instant,
		"parleytrust":    object{"type": huma.TypeString, "enum": trust.Levels()},
		"parleyerased":   object{"const": true},
		"authid":         object{"type": huma.TypeString, "pattern": `^(system|[a-z]+:.+)$`},
	})
	return object{
		"$schema":    "https://json-schema.org/draft/2020-12/schema",
		"title":      title,
		"type":       huma.TypeObject,
		"properties": properties,
		"required":   append([]string{"specversion", "id", "source", "type", "parleystream", "parleyrevision", "parleytime", "authid"}, required...),
	}
}
