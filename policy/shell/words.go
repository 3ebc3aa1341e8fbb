package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is one argument of a command.
type word struct {
	text  string
	known bool // text is fully expanded
}

func (w word) toOperand() Operand { return Operand{Text: w.text, Known: w.known} }

const (
	// maxBraceWords bounds the words that one such as {a,b} yields when there is no Environment to expand it in.
	maxBraceWords = 64
	// maxBraceLength is the length in bytes above which such a word is not split.
	maxBraceLength = 1024
)

// expandWords expands nodes. A word whose expansion is uncertain is returned as written, and unknown.
func (c *classifier) expandWords(nodes []*syntax.Word) []word {
	var words []word
	for _, node := range nodes {
		if fields, isCertain := c.expandFields(node, false); isCertain {
			for _, field := range fields {
				words = append(words, word{field, true})
			}
			continue
		}
		for _, alternative := range expandBraces(node) {
			w := c.getLiteral(alternative)
			mayExpand := strings.ContainsAny(w.text, "*?[~{(<^#$`") || strings.HasPrefix(w.text, "=")
			w.known = w.known && (c.env == nil || !mayExpand)
			words = append(words, w)
		}
	}
	return words
}

func expandBraces(node *syntax.Word) []*syntax.Word {
	split := &syntax.Word{Parts: slices.Clone(node.Parts)}
	if node.End().Offset()-node.Pos().Offset() > maxBraceLength || !syntax.SplitBraces(split) {
		return []*syntax.Word{node}
	}
	var alternatives []*syntax.Word
	for alternative, err := range expand.BracesSeq(nil, split) {
		if err != nil || len(alternatives) == maxBraceWords {
			return []*syntax.Word{node}
		}
		alternatives = append(alternatives, alternative)
	}
	return alternatives
}

// getLiteral returns node without its quotes, and with its expansions as written.
func (c *classifier) getLiteral(node *syntax.Word) word {
	if len(node.Parts) > 0 && isWindowsPath(c.script.getText(node)) && node.Lit() != "" {
		return word{node.Lit(), true}
	}
	return c.removeQuotes(node.Parts, removeEscapes)
}

// removeQuotes joins parts, and passes the text of each literal through convert.
func (c *classifier) removeQuotes(parts []syntax.WordPart, convert func(text string, isQuoted bool) string) word {
	var text strings.Builder
	known := true
	var appendParts func(parts []syntax.WordPart, isQuoted bool)
	appendParts = func(parts []syntax.WordPart, isQuoted bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				text.WriteString(convert(part.Value, isQuoted))
			case *syntax.SglQuoted:
				value, _ := expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{part}})
				text.WriteString(value)
			case *syntax.DblQuoted:
				appendParts(part.Parts, true)
			default:
				text.WriteString(c.script.getText(part))
				known = false
			}
		}
	}
	appendParts(parts, false)
	return word{text.String(), known}
}

func keepEscapes(text string, _ bool) string { return text }

func removeEscapes(text string, isQuoted bool) string {
	var result strings.Builder
	for index := 0; index < len(text); index++ {
		isBackslash := text[index] == '\\' && index+1 < len(text)
		if isBackslash && (!isQuoted || strings.IndexByte("$`\"\\", text[index+1]) >= 0) {
			index++
		}
		result.WriteByte(text[index])
	}
	return result.String()
}

func getTexts(words []word) []string {
	texts := make([]string, len(words))
	for index, w := range words {
		texts[index] = w.text
	}
	return texts
}

func joinWords(words []word) word {
	return word{strings.Join(getTexts(words), " "), areKnown(words)}
}

func areKnown(words []word) bool {
	return !slices.ContainsFunc(words, func(w word) bool { return !w.known })
}

// indexWord returns the index of the first of words that is in names, or -1.
func indexWord(words []word, names nameSet) int {
	return slices.IndexFunc(words, func(w word) bool { return names[w.text] })
}
