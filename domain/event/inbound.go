package event

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
)

// MaxBatch is how many events one batch may hold.
const MaxBatch = 1000

// ParseStructured reads a sender's CloudEvent in the JSON format.
func ParseStructured(body []byte) (Envelope, error) {
	var members map[string]codec.Raw
	if err := codec.Decode(body, &members); err != nil {
		return Envelope{}, err
	}
	return fromMembers(members)
}

// ParseBatch reads a JSON array of CloudEvents.
func ParseBatch(body []byte) ([]Envelope, error) {
	var items []codec.Raw
	if err := codec.Decode(body, &items); err != nil {
		return nil, err
	}
	if len(items) > MaxBatch {
		return nil, fault.TooLarge.New("the batch has %d events; the limit is %d", len(items), MaxBatch)
	}
	batch := make([]Envelope, len(items))
	for i, item := range items {
		var err error
		if batch[i], err = ParseStructured(item); err != nil {
			return nil, fault.Within(strconv.Itoa(i), err)
		}
	}
	return batch, nil
}

// ParseBinary reads a CloudEvent whose attributes travelled apart from its data.
func ParseBinary(attrs map[string]string, contentType string, data []byte) (Envelope, error) {
	texts := maps.Clone(attrs)
	if contentType != "" {
		texts["datacontenttype"] = contentType
	}
	members := map[string]codec.Raw{}
	switch {
	case len(data) == 0:
	case isJSON(contentType):
		var value codec.Raw
		if err := codec.Decode(data, &value); err != nil {
			return Envelope{}, fault.Within("data", err)
		}
		members["data"] = value
	case strings.HasPrefix(mediaTypeOf(contentType), "text/") && utf8.Valid(data):
		texts["data"] = string(data)
	default:
		texts["data_base64"] = base64.StdEncoding.EncodeToString(data)
	}
	for name, text := range texts {
		if _, sent := attrs[name]; sent && (name == "data" || name == "data_base64") {
			return Envelope{}, errIfFlawed(name, "is not an attribute; send the data as the body")
		}
		var err error
		if members[name], err = codec.Encode(text); err != nil {
			return Envelope{}, fault.InvalidUTF8.At(name, "is not valid UTF-8")
		}
	}
	return fromMembers(members)
}

func fromMembers(members map[string]codec.Raw) (Envelope, error) {
	var (
		e          = Envelope{Data: members["data"]}
		extensions = map[string]codec.Raw{}
		size       int
	)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		if name == "data" || value.Kind() == 'n' || SetByServer(name) {
			continue
		}
		if name != "data_base64" {
			size += len(name) + len(value)
			if size > maxAttributeBytes {
				return Envelope{}, fault.TooLarge.New("the event's attributes take more than %d bytes together", maxAttributeBytes)
			}
		}
		if err := e.set(name, value, extensions); err != nil {
			return Envelope{}, err
		}
	}
	if len(extensions) > 0 {
		var err error
		if e.Extensions, err = codec.Encode(extensions); err != nil {
			return Envelope{}, fmt.Errorf("encode extensions: %w", err)
		}
	}
	return e, e.validate()
}

func (e *Envelope) set(name string, value codec.Raw, extensions map[string]codec.Raw) error {
	var text string
	isText := value.Kind() == '"' && codec.DecodeStored(value, &text) == nil
	attr, known := attributes[name]
	switch {
	case (known || name == "data_base64") && !isText:
		return errIfFlawed(name, "must be a string")
	case known:
		*attr.field(e) = text
		return errIfFlawed(name, Flaw(name, text))
	case name == "data_base64":
		e.DataBase64 = &text
		return errIfFlawed(name, checkBase64(text))
	case !attributeName.MatchString(name):
		return errIfFlawed(fmt.Sprintf("%.80s", name), "an attribute's name must be 1 to 64 of a-z and 0-9")
	}
	extensions[name] = value
	switch value.Kind() {
	case '{', '[':
		return errIfFlawed(name, "must be a string, a whole number or a boolean")
	case '0':
		return errIfFlawed(name, checkInteger(string(value)))
	default:
		return errIfFlawed(name, TextFlaw(text, maxTextBytes))
	}
}

func (e *Envelope) validate() error {
	for _, name := range []string{"specversion", "id", "source", "type"} {
		if *attributes[name].field(e) == "" {
			return errIfFlawed(name, "is required")
		}
	}
	switch hasData := e.Data != nil && e.Data.Kind() != 'n'; {
	case strings.HasPrefix(strings.ToLower(e.Type), ReservedPrefix):
		return fault.ReservedType.At("type", "types that begin with %q are Parley's own", ReservedPrefix)
	case e.Data != nil && e.DataBase64 != nil:
		return errIfFlawed("data_base64", "give data or data_base64, not both")
	case hasData && !isJSON(e.ContentType) && e.Data.Kind() != '"':
		return errIfFlawed("data", "must be a string, since datacontenttype is not JSON")
	default:
		return codec.CheckDepth("data", e.Data)
	}
}
