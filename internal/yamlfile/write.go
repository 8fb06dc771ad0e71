package yamlfile

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/parley/parley/domain/codec"
)

// Write lays a value out as YAML, with the names and the order that it has in JSON.
func Write(value any) ([]byte, error) {
	encoded, err := codec.Encode(value)
	if err != nil {
		return nil, err
	}
	root, err := nodeOf(jsontext.NewDecoder(bytes.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return text.Bytes(), err
}

func nodeOf(tokens *jsontext.Decoder) (*yaml.Node, error) {
	token, err := tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch token.Kind() {
	case '"':
		return textNode(token.String()), nil
	case '{':
		node.Kind = yaml.MappingNode
	case '[':
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}, nil
	}
	for tokens.PeekKind() != '}' && tokens.PeekKind() != ']' {
		child, err := nodeOf(tokens)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = tokens.ReadToken()
	return node, err
}

// unfitForBlock is text that the library would write as a block, and read back as other text or not at all.
var unfitForBlock = regexp.MustCompile(`^\s|[\x{85}\x{2028}\x{2029}]`)

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case unfitForBlock.MatchString(text):
		node.Style = yaml.DoubleQuotedStyle
	case strings.Contains(text, "\n"):
		node.Style = yaml.LiteralStyle
	}
	return node
}
