import { decodeUtf8 } from './go/bytes.ts';
import { parseExpression } from './language/parser.ts';
import { getChildNodes, getStaticPath, type Node } from './language/syntax.ts';

const BUILTIN_GLOBALS = ['sprig', '$env', 'asInt', 'asFloat', 'jsonpath', 'toJson'];

/**
 * Returns the longest constant paths that `code` reads, such as `steps.a-b.outputs.result`.
 * Throws ExpressionError on invalid syntax, so it is also the syntax check.
 */
export function listReferencedVariables(code: string): string[] {
  const paths = new Set<string>();
  // `a ?: b` and `a < b < c` share nodes, which must not be walked twice.
  const visitedNodes = new Set<Node>();

  function visitNode(node: Node, locals: readonly string[]): void {
    if (visitedNodes.has(node)) return;
    visitedNodes.add(node);
    const path = getStaticPath(node);
    if (path) {
      if (!locals.includes(path[0] ?? '')) paths.add(decodeUtf8(path.join('.')));
    } else if (node.kind === 'let') {
      visitNode(node.value, locals);
      visitNode(node.body, [...locals, node.name]);
    } else {
      for (const child of getChildNodes(node)) visitNode(child, locals);
    }
  }

  visitNode(parseExpression(code), BUILTIN_GLOBALS);
  return [...paths];
}
