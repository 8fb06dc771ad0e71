package yamlfile

import (
	"reflect"
	"strconv"
	"strings"
)

// Into reads a place into what the pointer leads to. The keys of a struct are its names in JSON.
// A map whose key is there without a value is empty, and not nil.
func (r *Reader) Into(at Place, pointer any) { r.into(at, reflect.ValueOf(pointer).Elem()) }

func (r *Reader) into(at Place, to reflect.Value) {
	switch to.Kind() {
	case reflect.String:
		to.SetString(r.Text(at))
	case reflect.Bool:
		to.SetBool(r.Bool(at))
	case reflect.Int:
		to.SetInt(r.wholeNumber(at))
	case reflect.Pointer:
		if !at.IsNull() {
			to.Set(reflect.New(to.Type().Elem()))
			r.into(at, to.Elem())
		}
	case reflect.Slice:
		r.Items(at, func(item Place) { to.Set(reflect.Append(to, r.valueOf(item, to.Type().Elem()))) })
	case reflect.Map:
		to.Set(reflect.MakeMap(to.Type()))
		r.Members(at, func(key string, member Place) {
			to.SetMapIndex(reflect.ValueOf(key).Convert(to.Type().Key()), r.valueOf(member, to.Type().Elem()))
		})
	case reflect.Struct:
		r.Fields(at, r.fieldsOf(to))
	default:
		panic("yamlfile cannot read a " + to.Type().String())
	}
}

func (r *Reader) valueOf(at Place, t reflect.Type) reflect.Value {
	value := reflect.New(t).Elem()
	r.into(at, value)
	return value
}

func (r *Reader) fieldsOf(to reflect.Value) map[string]func(Place) {
	readers := map[string]func(Place){}
	for _, field := range reflect.VisibleFields(to.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			readers[name] = func(p Place) { r.into(p, to.FieldByIndex(field.Index)) }
		}
	}
	return readers
}

func (r *Reader) wholeNumber(at Place) int64 {
	text := r.Text(at)
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil && text != "" {
		r.Refuse(at, "must be a whole number")
	}
	return number
}
