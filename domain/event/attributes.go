package event

import (
	"encoding/base64"
	"math"
	"mime"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/parley/parley/domain/fault"
)

const (
	// ReservedPrefix begins the types that only Parley may use.
	ReservedPrefix = "parley."
	// maxShortBytes is what AMQP 0-9-1 allows for a message id, type, content
	// type or correlation id. RabbitMQ closes the connection over a longer one.
	maxShortBytes = 255
	maxTextBytes  = 4096
	// maxAttributeBytes keeps all attributes well inside one AMQP frame.
	maxAttributeBytes = 32 << 10
)

var (
	attributeName = regexp.MustCompile(`^[a-z0-9]{1,64}$`)
	// Go's parsers let more through than RFC 3339 and RFC 3986 do.
	timestamp     = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)
	uriCharacters = regexp.MustCompile(`^[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]+$`)
	traceParent   = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]+)?$`)
)

// attribute is a string attribute that Parley understands.
type attribute struct {
	field    func(*Envelope) *string
	maxBytes int
	// check returns what is wrong with a value, or "".
	check func(string) string
}

var attributes = map[string]attribute{
	"specversion":     {func(e *Envelope) *string { return &e.SpecVersion }, maxShortBytes, checkSpecVersion},
	"id":              {func(e *Envelope) *string { return &e.ID }, maxShortBytes, nil},
	"source":          {func(e *Envelope) *string { return &e.Source }, maxTextBytes, checkURIReference},
	"type":            {func(e *Envelope) *string { return &e.Type }, maxShortBytes, nil},
	"subject":         {func(e *Envelope) *string { return &e.Subject }, maxTextBytes, nil},
	"time":            {func(e *Envelope) *string { return &e.Time }, maxShortBytes, checkTime},
	"expirytime":      {func(e *Envelope) *string { return &e.ExpiryTime }, maxShortBytes, checkTime},
	"correlationid":   {func(e *Envelope) *string { return &e.CorrelationID }, maxShortBytes, nil},
	"causationid":     {func(e *Envelope) *string { return &e.CausationID }, maxShortBytes, nil},
	"traceparent":     {func(e *Envelope) *string { return &e.TraceParent }, maxShortBytes, checkTraceParent},
	"tracestate":      {func(e *Envelope) *string { return &e.TraceState }, maxTextBytes, nil},
	"datacontenttype": {func(e *Envelope) *string { return &e.ContentType }, maxShortBytes, checkMediaType},
	"dataschema":      {func(e *Envelope) *string { return &e.Schema }, maxTextBytes, checkURI},
}

// Flaw returns what is wrong with value as the named attribute, or "".
func Flaw(name, value string) string {
	attr := attributes[name]
	if value == "" {
		return "must not be empty"
	}
	if flaw := TextFlaw(value, attr.maxBytes); flaw != "" || attr.check == nil {
		return flaw
	}
	return attr.check(value)
}

// TextFlaw returns why text cannot be a CloudEvents string of at most maxBytes, or "".
func TextFlaw(text string, maxBytes int) string {
	switch {
	case len(text) > maxBytes:
		return "is " + strconv.Itoa(len(text)) + " bytes long; the limit is " + strconv.Itoa(maxBytes)
	case !utf8.ValidString(text):
		return "is not valid UTF-8"
	case strings.ContainsFunc(text, unicode.IsControl):
		return "must not contain control characters"
	default:
		return ""
	}
}

// CheckLine refuses a field that is not one line of text of at most maxBytes.
func CheckLine(field, text string, maxBytes int) error {
	if flaw := TextFlaw(text, maxBytes); flaw != "" {
		return fault.InvalidField.At(field, "%s", flaw)
	}
	return nil
}

var withoutLayout = strings.NewReplacer("\n", " ", "\r", " ", "\t", " ")

// CheckProse is CheckLine for text that may have line breaks and tabs.
func CheckProse(field, text string, maxBytes int) error {
	return CheckLine(field, withoutLayout.Replace(text), maxBytes)
}

// CheckOptional holds a field to the rules of the attribute that it becomes.
func CheckOptional(field, value string) error {
	if value == "" {
		return nil
	}
	if flaw := Flaw(strings.ReplaceAll(field, "_", ""), value); flaw != "" {
		return fault.InvalidField.At(field, "%s", flaw)
	}
	return nil
}

func checkSpecVersion(value string) string {
	return unless(value == SpecVersion, `must be "`+SpecVersion+`"`)
}

func checkURIReference(value string) string {
	_, err := url.Parse(value)
	return unless(err == nil && uriCharacters.MatchString(value),
		"must be a URI reference such as /billing or urn:example:billing, with other characters percent-encoded")
}

func checkURI(value string) string {
	parsed, err := url.Parse(value)
	return unless(err == nil && parsed.IsAbs() && uriCharacters.MatchString(value), "must be an absolute URI")
}

func checkTime(value string) string {
	at, err := time.Parse(time.RFC3339, value)
	return unless(err == nil && timestamp.MatchString(value) && storable(at), "must be an RFC 3339 time such as 2030-01-31T09:00:00Z")
}

func checkTraceParent(value string) string {
	return unless(traceParent.MatchString(value), "must be a W3C trace context: 00-<32 hex digits>-<16 hex digits>-<2 hex digits>")
}

func checkMediaType(value string) string {
	mediaType, _, err := mime.ParseMediaType(value)
	return unless(err == nil && strings.Contains(mediaType, "/"), "must be a media type such as application/json")
}

func checkBase64(value string) string {
	_, err := base64.StdEncoding.DecodeString(value)
	return unless(err == nil, "must be standard, padded base64")
}

func checkInteger(literal string) string {
	_, err := strconv.ParseInt(literal, 10, 32)
	return unless(err == nil, "a number must be a whole number from "+strconv.Itoa(math.MinInt32)+" to "+
		strconv.Itoa(math.MaxInt32)+"; send any other as a string")
}

func unless(ok bool, flaw string) string {
	if ok {
		return ""
	}
	return flaw
}

func errIfFlawed(name, flaw string) error {
	if flaw == "" {
		return nil
	}
	return fault.InvalidEvent.At(name, "%s", flaw)
}

// SetByServer reports whether the server overwrites the attribute.
func SetByServer(name string) bool { return name == "authid" || strings.HasPrefix(name, "parley") }

// mediaTypeOf drops the parameters of a content type.
func mediaTypeOf(contentType string) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// isJSON follows the CloudEvents JSON format, where no content type means JSON.
func isJSON(contentType string) bool {
	mediaType := mediaTypeOf(contentType)
	return mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}
