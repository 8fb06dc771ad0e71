package modelmock

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// images follows https://platform.openai.com/docs/api-reference/images/create for the GPT image models.
// It draws only PNG files and does not stream. A turn's text is ignored.
type images struct{ openAI }

func (images) check(request gjson.Result, _ []Turn) error {
	if prompt := request.Get("prompt").Str; prompt == "" || utf8.RuneCountInString(prompt) > 32000 {
		return errors.New("prompt must have from 1 to 32000 characters")
	}
	return errors.Join(
		// These models refuse response_format and style.
		checkFields(request, "model prompt n size quality background moderation output_format user"),
		checkRange(request, "n", 1, 10),
		checkChoice(request, "size", "auto 1024x1024 1536x1024 1024x1536"),
		checkChoice(request, "quality", "auto low medium high"),
		checkChoice(request, "background", "auto opaque transparent"),
		checkChoice(request, "moderation", "auto low"),
		checkChoice(request, "output_format", "png"),
	)
}

func checkChoice(request gjson.Result, field, choices string) error {
	if value := request.Get(field); value.Type != gjson.Null && !isIn(value.Str, choices) {
		return fmt.Errorf("%s must be one of %s", field, choices)
	}
	return nil
}

func (images) whole(a answer) any {
	var width, height int
	if _, err := fmt.Sscanf(a.request.Get("size").Str, "%dx%d", &width, &height); err != nil {
		width, height = 1024, 1024
	}
	// Each answer has a shade of its own, so that a second request cannot pass for the first.
	var file bytes.Buffer
	picture := image.NewPaletted(image.Rect(0, 0, width, height), color.Palette{color.Gray{Y: uint8(a.id)}})
	if err := png.Encode(&file, picture); err != nil {
		panic(fmt.Errorf("the picture cannot be sent: %w", err))
	}
	data := make([]object, cmp.Or(a.request.Get("n").Int(), 1))
	for i := range data {
		data[i] = object{"b64_json": file.Bytes()}
	}
	return object{"created": 1, "data": data, "usage": object{
		"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"input_tokens_details": object{"text_tokens": InputTokens, "image_tokens": 0},
	}}
}

// checkPictures refuses a picture in a chat that says that it is a PNG file, and is none.
func checkPictures(request gjson.Result) error {
	for _, url := range request.Get("messages.#.content.#.image_url.url|@flatten").Array() {
		if encoded, ok := strings.CutPrefix(url.Str, "data:image/png;base64,"); ok {
			if _, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))); err != nil {
				return fmt.Errorf("the image is not valid: %w", err)
			}
		}
	}
	return nil
}
