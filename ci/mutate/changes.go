package main

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// change replaces one node's text. What it drops stays in the text, where it cannot
// run, so that no variable or import becomes unused.
type change struct {
	node              ast.Node
	replacement, what string
}

var swappedOperators = map[token.Token]token.Token{
	token.LSS: token.LEQ, token.LEQ: token.LSS, token.GTR: token.GEQ, token.GEQ: token.GTR,
	token.EQL: token.NEQ, token.NEQ: token.EQL, token.LAND: token.LOR, token.LOR: token.LAND,
	token.ADD: token.SUB, token.SUB: token.ADD, token.MUL: token.QUO, token.QUO: token.MUL,
	token.SHL: token.SHR, token.SHR: token.SHL, token.AND: token.OR, token.OR: token.AND,
	token.ADD_ASSIGN: token.SUB_ASSIGN, token.SUB_ASSIGN: token.ADD_ASSIGN,
}

var swappedNames = map[string]string{"min": "max", "max": "min", "true": "false", "false": "true"}

// changes lists the changes that can be made within a function's body.
func (s *source) changes(body *ast.BlockStmt) (all []change) {
	replace := func(node ast.Node, replacement string) {
		all = append(all, change{node, replacement, brief(s.of(node)) + "  =>  " + brief(replacement)})
	}
	negate := func(condition ast.Expr) {
		// Swapping the operator of an equality already negates it.
		if b, ok := condition.(*ast.BinaryExpr); !ok || b.Op != token.EQL && b.Op != token.NEQ {
			replace(condition, "!("+s.of(condition)+")")
		}
	}
	drop := func(statements []ast.Stmt) {
		for _, statement := range statements {
			if droppable(statement) && !onlyCounts(statement) {
				all = append(all, change{statement, "if false { " + s.of(statement) + " }", "drop  " + brief(s.of(statement))})
			}
		}
	}
	ast.PreorderStack(body, nil, func(node ast.Node, stack []ast.Node) bool {
		if onlyCounts(node) {
			return false
		}
		switch n := node.(type) {
		case *ast.BlockStmt:
			drop(n.List)
		case *ast.CaseClause:
			drop(n.Body)
			if parent, ok := stack[len(stack)-2].(*ast.SwitchStmt); ok && parent.Tag == nil && len(n.List) == 1 {
				negate(n.List[0])
			}
		case *ast.IfStmt:
			negate(n.Cond)
		case *ast.AssignStmt:
			if swapped, ok := swappedOperators[n.Tok]; ok {
				replace(n, s.of(n.Lhs[0])+" "+swapped.String()+" "+s.of(n.Rhs[0]))
			}
		case *ast.BinaryExpr:
			all = append(all, s.operatorChanges(n)...)
		case *ast.BasicLit:
			if n.Kind == token.INT {
				all = append(all, change{n, "(" + n.Value + " + 1)", n.Value + "  =>  " + n.Value + " + 1  in  " + brief(s.of(stack[len(stack)-1]))})
			}
		case *ast.Ident:
			if swapped, ok := swappedNames[n.Name]; ok {
				all = append(all, change{n, swapped, n.Name + "  =>  " + swapped + "  in  " + brief(s.of(stack[len(stack)-1]))})
			}
		}
		return true
	})
	return all
}

func (s *source) operatorChanges(n *ast.BinaryExpr) []change {
	swapped, ok := swappedOperators[n.Op]
	if !ok {
		return nil
	}
	x, y, was := s.of(n.X), s.of(n.Y), brief(s.of(n))+"  =>  "
	// The parentheses keep the operands together under an operator of another precedence.
	all := []change{{n, "((" + x + ") " + swapped.String() + " (" + y + "))", was + brief(x+" "+swapped.String()+" "+y)}}
	if n.Op == token.LAND || n.Op == token.LOR {
		all = append(all,
			change{n, "((" + x + ") || false && (" + y + "))", was + brief(x)},
			change{n, "((" + y + ") || false && (" + x + "))", was + brief(y)})
	}
	return all
}

func droppable(statement ast.Stmt) bool {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		return s.Tok != token.DEFINE
	case *ast.IfStmt:
		return s.Else == nil
	case *ast.ExprStmt, *ast.IncDecStmt, *ast.DeferStmt, *ast.BranchStmt:
		return true
	default:
		return false
	}
}

// onlyCounts reports whether a statement does nothing but name a rare branch with
// Cover, which no user can observe.
func onlyCounts(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.ExprStmt:
		return onlyCounts(n.X)
	case *ast.CallExpr:
		method, ok := n.Fun.(*ast.SelectorExpr)
		return ok && method.Sel.Name == "Cover"
	case *ast.IfStmt:
		return n.Init == nil && n.Else == nil && !slices.ContainsFunc(n.Body.List, func(s ast.Stmt) bool { return !onlyCounts(s) })
	default:
		return false
	}
}

// brief returns code as one line of bounded length.
func brief(code string) string {
	const longest = 120
	line := []rune(strings.Join(strings.Fields(code), " "))
	if len(line) > longest {
		return string(line[:longest]) + "..."
	}
	return string(line)
}
