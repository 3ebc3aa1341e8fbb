package powershell

import "iter"

// Kind is the type of a [Node], which gives the meaning of its Text and Children.
type Kind int

// The kinds of nodes.
const (
	Block         Kind = iota + 1 // Children are statements; also (...), $(...) and @(...)
	ScriptBlock                   // {...}; Children are statements
	Chain                         // Children are pipelines joined by && or ||
	Pipeline                      // Children are commands; the first may be an expression, and its redirects
	Command                       // Children are the name, then arguments and redirects
	Parameter                     // Text is the name without its dash; a child is the value in -Name:value
	Redirect                      // Text is the operator; the child is the target
	Assignment                    // Text is the operator; Children are the target and the value
	Branch                        // if, switch, try, trap and declarations; Text is the keyword; Children are the parts
	Loop                          // for, while and do; Text is the keyword; Children are the parts
	ForEach                       // Children are the variable, the collection and the body
	Function                      // Text is the name; Children are any parameter list, and the body
	Jump                          // break, continue, return, exit or throw; a child is the operand
	Literal                       // Text is the value
	Interpolation                 // Children are the parts of a string
	Variable                      // Text is the name, with any scope or drive
	Array                         // Children are the comma-separated items
	Type                          // Text is the name between the brackets; a child is the operand of a cast
	Property                      // Text is the name; the child is the object
	MethodCall                    // Text is the name; Children are the object and the arguments
	Operation                     // Text is the operator, or empty if there are several; Children are the operands
)

// Node is an element of the syntax tree.
type Node struct {
	Kind     Kind
	Text     string
	Source   string // as written
	Children []*Node
}

// All yields n and its descendants, in the order of the source.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.Children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}
