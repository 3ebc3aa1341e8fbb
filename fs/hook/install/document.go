package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

const (
	byteOrderMark = "\ufeff"
	whitespace    = " \t\r\n"
)

// document is a JSON object that is edited as text, so that its order, layout and comments stay.
type document struct {
	text            string
	indent, newline string
}

// parseDocument also accepts empty text, a byte order mark, comments and trailing commas.
func parseDocument(text string) (*document, error) {
	d := &document{text: text, indent: "  ", newline: "\n"}
	if strings.Contains(text, "\r\n") {
		d.newline = "\r\n"
	}
	if strings.TrimSpace(d.getStrictText()) == "" {
		if strings.Contains(text, "//") {
			d.text += d.newline
		}
		d.text += "{}" + d.newline
	}
	var members map[string]json.RawMessage
	err := json.Unmarshal([]byte(d.getStrictText()), &members)
	if syntaxError, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: not valid JSON in UTF-8: %w", d.getLine(int(syntaxError.Offset)-1), err)
	}
	if members == nil {
		return nil, errors.New("the top-level value is not a JSON object")
	}
	if children := d.getRoot().getChildren(); len(children) > 0 {
		d.indent = cmp.Or(d.getIndentation(children[0].start), d.indent)
	}
	return d, nil
}

// getStrictText returns the text with spaces for whatever is not strict JSON, so that every offset stays valid.
func (d *document) getStrictText() string {
	text, hasMark := strings.CutPrefix(d.text, byteOrderMark)
	if hasMark {
		text = strings.Repeat(" ", len(byteOrderMark)) + text
	}
	return string(pretty.Spec([]byte(text)))
}

func (d *document) getLine(offset int) int { return 1 + strings.Count(d.text[:max(offset, 0)], "\n") }

// node is a value in a document. Any edit invalidates it.
type node struct {
	value gjson.Result
	key   string
	start int // the offset of its key, if it has one, or else of its value
}

func (n node) getEnd() int { return n.value.Index + len(n.value.Raw) }

func (d *document) getRoot() node {
	text := d.getStrictText()
	root := gjson.Parse(strings.TrimSpace(text))
	root.Index = strings.IndexByte(text, '{')
	return node{value: root}
}

func (n node) getChildren() []node {
	if n.value.Type != gjson.JSON {
		return nil
	}
	var children []node
	for key, value := range n.value.ForEach {
		child := node{value: value, start: value.Index}
		if n.value.IsObject() {
			child.key, child.start = key.Str, key.Index
		}
		children = append(children, child)
	}
	return children
}

// getMember returns the last member with the given key, as the agents' parsers do.
func (n node) getMember(key string) (member node, ok bool) {
	for _, child := range n.getChildren() {
		if child.key == key {
			member, ok = child, true
		}
	}
	return member, ok
}

// getIndentation returns the leading whitespace of the line that contains offset.
func (d *document) getIndentation(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// appendChild makes the JSON text child the last child of an object or an array.
func (d *document) appendChild(parent node, child string) {
	lineStart := d.newline + d.getIndentation(parent.value.Index)
	child = strings.ReplaceAll("\n"+child, "\n", lineStart+d.indent)
	offset := parent.value.Index + 1
	if children := parent.getChildren(); len(children) > 0 {
		offset, child = children[len(children)-1].getEnd(), ","+child
	} else if len(parent.value.Raw) == len("{}") {
		child += lineStart
	}
	d.text = d.text[:offset] + child + d.text[offset:]
}

func (d *document) setString(n node, value string) {
	if n.value.Str != value {
		d.text = d.text[:n.value.Index] + string(gjson.AppendJSONString(nil, value)) + d.text[n.getEnd():]
	}
}

// removeChild removes child with its comma and the whitespace before it.
func (d *document) removeChild(parent, child node) {
	strict := d.getStrictText()
	start, end := len(strings.TrimRight(d.text[:child.start], whitespace)), child.getEnd()
	before, after := strings.TrimRight(strict[:child.start], whitespace), strings.TrimLeft(strict[end:], whitespace)
	if start != len(before) {
		start = child.start // a comment precedes the child, and needs its line break
	}
	switch {
	case strings.HasSuffix(before, ","):
		d.text = d.text[:len(before)-1] + d.text[len(before):start] + d.text[end:]
	case strings.HasPrefix(after, ","):
		comma := len(strict) - len(after)
		d.text = d.text[:start] + d.text[end:comma] + d.text[comma+1:]
	default:
		closingBracket := parent.getEnd() - 1
		rest := strings.TrimPrefix(d.text[end:closingBracket], ",")
		if start == len(before) && strings.TrimSpace(rest) == "" {
			rest = ""
		}
		d.text = d.text[:start] + rest + d.text[closingBracket:]
	}
}
