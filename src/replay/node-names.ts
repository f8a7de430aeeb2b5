import { UserError } from '../api/errors.ts';
import type { NodeStatus } from '../api/index.ts';
import { getShortNodeName } from '../api/node-names.ts';

const MAX_SUGGESTIONS = 8;

type NamedNode = Pick<NodeStatus, 'name' | 'displayName'> & { id?: string };

/** `query` is an ID, a name, a display name or a short name's suffix. @throws UserError unless one node matches. */
export function findNodeByName<Node extends NamedNode>(nodes: Node[], query: string, workflowName: string): Node {
  const getShortName = ({ name }: Node): string => getShortNodeName(name, workflowName);
  const matchers = [
    (node: Node): boolean => node.id === query || node.name === query,
    (node: Node): boolean => getShortName(node) === query,
    (node: Node): boolean => node.displayName === query || getShortName(node).endsWith(`.${query}`),
  ];
  const formatNames = (candidates: Node[]): string =>
    candidates.slice(0, MAX_SUGGESTIONS).map(getShortName).join(', ') + (candidates[MAX_SUGGESTIONS] ? ', …' : '');
  for (const isMatch of matchers) {
    const matches = nodes.filter(isMatch);
    if (matches.length > 1) throw new UserError(`"${query}" matches ${matches.length} nodes: ${formatNames(matches)}`);
    if (matches[0]) return matches[0];
  }
  const similarNodes = nodes.filter((node) => getShortName(node).includes(query));
  const suggestions = similarNodes.length > 0 ? similarNodes : nodes.filter(({ name }) => !name.endsWith(']'));
  const hint = suggestions.length > 0 ? `; it has ${formatNames(suggestions)}` : '';
  throw new UserError(`${workflowName} has no node "${query}"${hint}`);
}
