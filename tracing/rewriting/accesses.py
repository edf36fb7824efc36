"""Routes a function's loads, stores, calls and operators through the runtime.

    a.b[c] + d(e)       add(load_item(load(a, "b"), c), callee(d)(e))
    a.b = c             Attributes(a)["b"] = c
    a.b += c            Attributes(a).update("b", "iadd")(c)

A global or free variable `g` is `load_variable(lambda: g)`, since a lambda knows its cell.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

from . import liveness
from .liveness import Names, bound_by, own_nodes, read_by
from .patterns import described
from .templates import PREFIX, copied, deferred, hook, literal, statements, tuple_of, variable

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}
_REPORTING = {"print", "warn", "debug", "info", "warning", "error", "exception", "critical", "log"}
_INERT_NODES = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.JoinedStr, ast.FormattedValue),
    *(ast.BinOp, ast.Tuple, ast.keyword, ast.operator, ast.expr_context),
)


def _is_inert(*nodes: ast.AST) -> bool:
    """Whether these expressions only look things up, and make text of them."""
    return all(
        isinstance(node, _INERT_NODES) or _is_inert_call(node)
        for x in nodes
        for node in ast.walk(x)
    )


def _is_inert_call(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("len" | "str" | "repr") | ast.Attribute(ast.Constant(), "format")):
            return True
        case ast.Call(ast.Attribute(attr="getLogger")):
            return True
    return False


def _is_same(a: ast.expr, b: ast.expr) -> bool:
    return _is_inert(a, b) and ast.unparse(a) == ast.unparse(b)


def _update_form(target: ast.expr, value: ast.expr) -> tuple[Any, ...] | None:
    """For `a = a + b` or `a[k] = a.get(k, 0) + b`: the target, operator, `b` and any default."""
    if not (isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add | ast.Sub)):
        return None
    form = target, _OPERATORS[type(value.op)], value.right
    match target, value.left:
        case ast.Name() | ast.Attribute() | ast.Subscript(), left if _is_same(target, left):
            return form
        case ast.Subscript(owner, key), ast.Call(ast.Attribute(same, "get"), [again, default], []):
            is_same = _is_same(owner, same) and _is_same(key, again)
            return (*form, default) if is_same and isinstance(default, ast.Constant) else None
    return None


def pattern_of(target: ast.expr) -> Any:
    """The form of an assignment's target, as `unpack` takes it."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(pattern_of, target.elts))
    return "*" if isinstance(target, ast.Starred) else None


class AccessRewriter(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef, class_name: str | None) -> None:
        self.function = function
        self.class_name = class_name
        self._assigned_by_calls = liveness.assigned_by_calls(function)
        # The variables that only this call can assign. They need no recording.
        self.own = liveness.own_variables(function) - self._assigned_by_calls

    def rewrite(self) -> None:
        function = self.function
        docstring = (
            function.body[:1] if ast.get_docstring(function, clean=False) is not None else []
        )
        prologue = []
        if shared := sorted(self._assigned_by_calls):
            declarations = "".join(f"{name}: ...\n" for name in shared)  # They stay its own.
            prologue += statements(
                f"{declarations}RUNTIME.made_cells(lambda: ({', '.join(shared)},))", function
            )
        if function.args.kwarg:
            prologue += statements(f"RUNTIME.made({function.args.kwarg.arg})", function)
        function.body = [*docstring, *prologue, *self.body(function.body[len(docstring) :])]

    def body(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return self.block(body)

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return module.body

    @contextlib.contextmanager
    def _scope(self, own: Names) -> Iterator[None]:
        outer, self.own = self.own, own
        yield
        self.own = outer

    def _is_own(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and (node.id in self.own or node.id.startswith(PREFIX))

    def _mangled(self, name: str) -> str:
        if self.class_name and name.startswith("__") and not name.endswith("__"):
            return f"_{self.class_name.lstrip('_')}{name}"
        return name

    def _target(self, node: Any) -> tuple[Any, Any]:
        """The runtime's object for what is assigned, and the key within that."""
        if isinstance(node, ast.Name):
            return hook("Variable", node, deferred(variable(node.id, node))), literal(node.id, node)
        if isinstance(node, ast.Attribute):
            return hook("Attributes", node, self.visit(node.value)), literal(
                self._mangled(node.attr), node
            )
        return hook("Items", node, self.visit(node.value)), self._key(node.slice)

    def _key(self, node: ast.expr) -> Any:
        node = self.visit(node)
        parts = node.elts if isinstance(node, ast.Tuple) else [node]
        if not any(isinstance(part, ast.Slice) for part in parts):
            return node
        return ast.copy_location(ast.Subscript(hook("KEY", node).func, node, ast.Load()), node)

    def _access(self, node: ast.Name | ast.Attribute | ast.Subscript, load: str) -> Any:
        target, key = self._target(node)
        if not isinstance(node.ctx, ast.Load):
            return ast.copy_location(ast.Subscript(target, key, node.ctx), node)
        return hook(load, node, *target.args, *([] if isinstance(node, ast.Name) else [key]))

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node  # The inherited method first looks for several older ones.

    def visit_Name(self, node: ast.Name) -> Any:
        return node if self._is_own(node) else self._access(node, "load_variable")

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return self._access(node, "load")

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return self._access(node, "load_item")

    def visit_Call(self, node: ast.Call) -> Any:
        positional = [*self.function.args.posonlyargs, *self.function.args.args]
        is_super = isinstance(node.func, ast.Name) and node.func.id == "super"
        if is_super and not node.args and self.class_name and positional:
            # It may end up in a lambda, where it could not find these for itself.
            node.args = [variable(name, node) for name in ("__class__", positional[0].arg)]
        self.generic_visit(node)
        node.func = hook("callee", node.func, node.func)
        return node

    def visit_Starred(self, node: ast.Starred) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = hook("iterate", node, node.value)
        return node

    def visit_keyword(self, node: ast.keyword) -> Any:
        self.generic_visit(node)
        if node.arg is None:
            node.value = hook("entries_of", node, node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        operands = self.visit(node.left), self.visit(node.right)
        return hook(f"op_{_OPERATORS[type(node.op)]}", node, *operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.operand, ast.Constant):
            return node
        return hook(f"op_{_OPERATORS[type(node.op)]}", node, self.visit(node.operand))

    def comparison(self, at: ast.expr, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Any:
        """One comparison, of operands that have been rewritten."""
        if type(operator) in _OPERATORS:
            return hook(f"op_{_OPERATORS[type(operator)]}", at, left, right)
        is_identity = isinstance(operator, ast.Is | ast.IsNot)
        if is_identity and isinstance(right, ast.Constant) and right.value is None:
            return ast.copy_location(ast.Compare(left, [operator], [right]), at)
        test = hook("identical" if is_identity else "contains", at, left, right)
        return hook("negation", at, test) if isinstance(operator, ast.IsNot | ast.NotIn) else test

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        self.generic_visit(node)
        node.value = hook("formatted", node, node.value)
        return node

    def _hashed(self, key: ast.expr) -> Any:
        return key if isinstance(key, ast.Constant | ast.Starred) else hook("hashed", key, key)

    def visit_List(self, node: ast.List) -> Any:
        self.generic_visit(node)
        return hook("made", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Set(self, node: ast.Set) -> Any:
        node.elts = [self._hashed(self.visit(element)) for element in node.elts]
        return hook("made", node, node)

    def visit_Dict(self, node: ast.Dict) -> Any:
        node.keys = [key and self._hashed(self.visit(key)) for key in node.keys]
        values = zip(node.keys, map(self.visit, node.values), strict=True)
        node.values = [value if key else hook("entries_of", value, value) for key, value in values]
        return hook("made", node, node)

    def visit_ListComp(self, node: Any) -> Any:
        first = self.visit(node.generators[0].iter)
        with self._scope(self.own | bound_by(*(clause.target for clause in node.generators))):
            for position, clause in enumerate(node.generators):
                items = hook("iterate", clause.iter, self.visit(clause.iter) if position else first)
                clause.iter = self.unpacking_each(items, clause.target)
                clause.target = self.visit(clause.target)
                clause.ifs = [hook("is_true", test, self.visit(test)) for test in clause.ifs]
            for name in {"elt", "key", "value"}.intersection(node._fields):
                part = self.visit(getattr(node, name))
                setattr(
                    node,
                    name,
                    self._hashed(part) if name == "key" or isinstance(node, ast.SetComp) else part,
                )
        return hook("made", node, node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def unpacking_each(self, items: ast.expr, target: ast.expr) -> Any:
        pattern = pattern_of(target)
        return (
            items if pattern is None else hook("unpack_each", items, items, literal(pattern, items))
        )

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        node.value = self.visit(node.value)
        if not self._is_own(node.target):
            node.value = hook(
                "will_bind", node, deferred(variable(node.target.id, node)), node.value
            )
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        if len(node.targets) == 1 and (updates := self._as_updates(node.targets[0], node.value)):
            return updates
        patterns = [pattern_of(target) for target in node.targets]
        starred = [x.value for x in own_nodes(*node.targets) if isinstance(x, ast.Starred)]
        made = [hook("made", x, variable(x.id, x)) for x in starred if isinstance(x, ast.Name)]
        self.generic_visit(node)
        if patterns[0] is not None and len(patterns) == 1:
            is_literal = isinstance(node.value, ast.Tuple) and not any(patterns[0])
            node.value = (
                node.value
                if is_literal
                else hook("unpack", node, node.value, literal(patterns[0], node))
            )
        elif any(patterns):
            node.value = hook("tested", node, node.value)
        return [node, *(ast.copy_location(ast.Expr(call), node) for call in made)]

    def _as_updates(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        """The other spellings of `+=`, since they too may only count traces."""
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = list(zip(target.elts, value.elts, strict=False))
            are_apart = all(isinstance(getattr(x, "right", None), ast.Constant) for x in value.elts)
            if len(target.elts) != len(value.elts) or not are_apart:
                return []
        forms = [None if self._is_own(x) else _update_form(x, y) for x, y in pairs]
        return [self._update(*form) for form in forms if form] if all(forms) else []

    def _update(
        self, target: ast.expr, operation: str, change: ast.expr, *default: ast.expr
    ) -> Any:
        owner, key = self._target(target)
        arguments = tuple_of([key, literal(operation, target), *default], target)
        return statements(
            "X.update(*HOW)(Y)", target, X=owner, HOW=arguments, Y=self.visit(change)
        )[0]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        operation = f"i{_OPERATORS[type(node.op)]}"
        if not (isinstance(node.target, ast.Name) and self._is_own(node.target)):
            return self._update(node.target, operation, node.value)
        value = hook(
            f"op_{operation}", node, variable(node.target.id, node), self.visit(node.value)
        )
        return ast.copy_location(ast.Assign([node.target], value), node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return node
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Expr(self, node: ast.Expr) -> Any:
        match node.value:
            case ast.Call(ast.Attribute(log, "append"), [ast.Call(ast.Name("len"), [same])]) if (
                _is_same(log, same)
            ):
                return statements("RUNTIME.append_length(X)", node, X=self.visit(log))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name) as function, args, keywords):
                if name in _REPORTING and _is_inert(function, *args, *keywords):
                    parts = {"PLAIN": [copied(node)], "F": self.visit(copied(function))}
                    template = "if RUNTIME.only_reports(F): PLAIN\nelse: CALL"
                    return statements(template, node, **parts, CALL=[self.generic_visit(node)])
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> Any:
        self.generic_visit(node)
        node.exc = node.exc and hook("raised", node, node.exc)
        return node

    def visit_With(self, node: ast.With) -> Any:
        for item in node.items:
            item.context_expr = hook("manager", item.context_expr, self.visit(item.context_expr))
            if item.optional_vars is not None:
                if (pattern := pattern_of(item.optional_vars)) is not None:
                    item.context_expr.args.append(literal(pattern, node))
                item.optional_vars = self.visit(item.optional_vars)
        node.body = self.block(node.body)
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        patterns = [
            described(case.pattern, lambda x: deferred(self.visit(copied(x))))
            for case in node.cases
        ]
        node.subject = hook(
            "matched", node.subject, self.visit(node.subject), tuple_of(patterns, node)
        )
        for case in node.cases:
            case.guard = case.guard and hook("is_true", case.guard, self.visit(case.guard))
            case.body = self.block(case.body)
        return node

    def _binding(self, node: ast.stmt, *more: ast.stmt) -> list[ast.stmt]:
        """A statement that assigns by other means than a target."""
        outer = sorted(bound_by(node) - self.own - {"*"})
        notices = statements("".join(f"RUNTIME.will_bind(lambda: {x})\n" for x in outer), node)
        return [*notices, node, *more]

    def visit_Import(self, node: ast.Import) -> Any:
        return self._binding(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        module, names = "." * node.level + (node.module or ""), tuple(x.name for x in node.names)
        return self._binding(node, *statements(f"RUNTIME.imported({module!r}, {names!r})", node))

    def _visit_header(self, node: ast.FunctionDef | ast.Lambda | ast.ClassDef) -> None:
        """The parts of a definition that are evaluated where it stands."""
        if isinstance(node, ast.ClassDef):
            node.bases, node.keywords = (
                list(map(self.visit, x)) for x in (node.bases, node.keywords)
            )
        else:
            node.args.defaults = list(map(self.visit, node.args.defaults))
            node.args.kw_defaults = [x and self.visit(x) for x in node.args.kw_defaults]
        if not isinstance(node, ast.Lambda):
            node.decorator_list = [hook("callee", x, self.visit(x)) for x in node.decorator_list]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self._visit_header(node)
        self._rewrite_nested(node, self.class_name)
        return self._binding(node)

    def _rewrite_nested(self, node: ast.FunctionDef, class_name: str | None) -> None:
        type(self)(node, class_name).rewrite()
        node.decorator_list.append(hook("made", node).func)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        self._visit_header(node)
        with self._scope(liveness.own_variables(node)):
            node.body = self.visit(node.body)
        return hook("made", node, node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        self._visit_header(node)
        node.decorator_list.insert(0, hook("made_class", node).func)
        evaluated: list[ast.AST] = []
        for part in node.body:
            if isinstance(part, ast.FunctionDef):
                evaluated += copied([*part.decorator_list, part.args])
                self._rewrite_nested(part, node.name)
            else:
                evaluated.append(part)
        attributes = {
            x.attr for part in evaluated for x in ast.walk(part) if isinstance(x, ast.Attribute)
        }
        mentions = [*sorted(read_by(*evaluated)), *(f"(...).{name}" for name in sorted(attributes))]
        return [
            *statements(f"RUNTIME.unseen(lambda: [{', '.join(mentions)}])", node),
            *self._binding(node),
        ]

    def leave_alone(self, node: ast.stmt) -> ast.stmt:
        return node

    visit_AsyncFunctionDef = visit_TypeAlias = leave_alone
