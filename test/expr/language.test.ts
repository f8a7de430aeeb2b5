// The expected values come from the Go libraries that Argo uses, at Argo's versions.
import { describe } from 'vitest';
import { EXPECT_ERROR, testExpressions } from './evaluation.ts';

describe('literals and operators', () => {
  testExpressions([
    ['[0x1F, 0b101, 0o17, 1_000, 1.5e3, .5]', '[31,5,15,1000,1500,0.5]'],
    ["'\\x41\\u00e9\\101\\u{1F600}' + `a``b`", 'AéA😀a`b'],
    ["b'hi'", 'aGk='],
    ['2 + 3 * 4 - 10 % 4 ** 1', EXPECT_ERROR],
    ['2 + 3 * 4 - 10 % 4', '12'],
    ['-2 ** 2 ** 3', '-256'],
    ['9223372036854775807 + 1', '-9223372036854775808'],
    ['9223372036854775808', EXPECT_ERROR],
    ['[7 / 2, -7 % 3, 1.1 ** 10]', '[3.5,-1,2.593742460100002]'],
    ['1 % 0', EXPECT_ERROR],
    ['1 < 2 <= 2 < 3', 'true'],
    ['[1, [2]] == [1.0, [2.0]]', 'true'],
    ['{a: 1} == {a: 1.0}', 'false'],
    ["['b' not in ['a'], 'a' in {a: nil}, 3 in 1..5]", '[true,true,true]'],
    [
      "['abc' contains 'b', 'abc' startsWith 'b', 'abc' not endsWith 'b', 'ABC' matches '(?i)^a']",
      '[true,false,true,true]',
    ],
    ["'a' matches '(?=a)'", EXPECT_ERROR],
    ['[nil ?? 1, false ?? 1, true ?: false]', '[1,false,true]'],
    ['nil ?? 1 + 2', EXPECT_ERROR],
    ["if 1 > 2 { 'a' } else if 2 > 1 { 'b' } else { 'c' }", 'b'],
    ['let a = 2; let b = a * 3; [a, b]', '[2,6]'],
    ["' a,b ' | trim() | split(',') | map(upper(#))", '["A","B"]'],
    ['1 /* one */ + 2 // two', '3'],
  ]);
});

describe('members and slices', () => {
  testExpressions([
    ['{a: {b: [4, 5]} }.a.b[-1]', '5'],
    ['[{a: nil}.a?.b.c, {}.a?.[0]]', '[null,null]'],
    ['{}.a.b', EXPECT_ERROR],
    ['[1, 2][2]', EXPECT_ERROR],
    ["[(1..5)[1:3], (1..5)[-2:], (1..5)[4:2], 'héllo'[:3]]", '[[2,3],[4,5],[],"hé"]'],
    ["'é'[:1]", '�'],
    ['{a: 1, a: 2}', '{"a":1}'],
    ['[{}.constructor, {}.__proto__, {__proto__: 1}]', '[null,null,{"__proto__":1}]'],
    ['[1].length', EXPECT_ERROR],
    ["sprig.constructor('x')", EXPECT_ERROR],
    ['now().constructor', EXPECT_ERROR],
  ]);
});

describe('mismatched types', () => {
  testExpressions([
    ["1 == '1'", EXPECT_ERROR],
    ["false && 1 + 'a' > 0", EXPECT_ERROR],
    ['true ? 1 : nosuch', EXPECT_ERROR],
    ['true ? 1 : upper(1)', EXPECT_ERROR],
    ["'a' in [1, 2]", EXPECT_ERROR],
    ["len('a') == 'a'", EXPECT_ERROR],
    ['filter([], 1)', EXPECT_ERROR],
    ['filter([1], #index > 0)', EXPECT_ERROR],
    ['let len = 1; len', EXPECT_ERROR],
    ['let a = 1; let a = 2; a', EXPECT_ERROR],
    ['[1, 2][1.0]', EXPECT_ERROR],
    ['now().Month() == 3', EXPECT_ERROR],
    ["sprig.first([1]) == '1'", 'false'],
  ]);
});

describe('predicates', () => {
  testExpressions([
    ['[all([], false), any([1], # > 0), none([1], # > 0), one([1, 2], # > 1)]', '[true,true,false,true]'],
    ['map(filter(1..6, # % 2 == 0), # * #index)', '[0,4,12]'],
    ['[count([true, false]), count(1..5, # > 2), sum(1..4), sum([{n: 1.5}], .n)]', '[1,3,10,1.5]'],
    ['find(1..5, # > 2)', '3'],
    ['findLast(1..5, # < 3)', '2'],
    ['findIndex(1..5, # > 9) ?? -1', '-1'],
    ['findLastIndex(1..5, # < 3)', '1'],
    ['string(groupBy(1..5, # % 2))', 'map[0:[2 4] 1:[1 3 5]]'],
    ['groupBy(1..5, # % 2)', EXPECT_ERROR],
    ['[reduce(1..4, #acc * #), reduce([], #acc + #, 7)]', '[24,7]'],
    ['reduce([], #acc + #)', EXPECT_ERROR],
    ["sortBy(['bb', 'a', 'ccc'], len(#), 'desc')", '["ccc","bb","a"]'],
    [
      "join(map(sortBy(0..49, # % 3, 'desc'), string(#)), ' ')",
      '17 47 2 44 41 5 38 35 8 32 29 11 26 23 14 20 25 34 49 19 1 46 22 13 43 16 4 40 28 10 37 31 7 0 42 9 36 30 6 39 27 12 33 24 3 45 21 15 48 18',
    ],
    ['sum(map(sortBy(0..500, (# * # * 7) % 10), # * #index))', '31268467'],
  ]);
});

describe('builtins', () => {
  testExpressions([
    ["[len('é😀'), len([1]), len({})]", '[2,1,0]'],
    [
      "map([nil, 1, 1.5, 'a', [], {}, now(), duration('1s')], type(#))",
      '["nil","int","float","string","array","map","time.Time","time.Duration"]',
    ],
    ["[int('-12'), int(2.9), float('1e3'), abs(-2), ceil(1.2), floor(-1.2), round(-2.5)]", '[-12,2,1000,2,2,-2,-3]'],
    ["int('1.5')", EXPECT_ERROR],
    ['[max(1, [7.5, [3]]), min(4, 2), mean([1, 2]), median([4, 1, 3, 2])]', '[7.5,2,1.5,2.5]'],
    [
      '[bitand(6, 3), bitor(6, 3), bitxor(6, 3), bitnand(6, 3), bitnot(0), bitshl(1, 63), bitshr(-8, 1), bitushr(-8, 60)]',
      '[2,7,5,4,-1,-9223372036854775808,-4,15]',
    ],
    [
      "[trim('xxaxx', 'x'), trimPrefix('ab', 'a'), trimSuffix('ab', 'b'), upper('ßé'), lower('ΑΣ')]",
      '["a","b","a","ßÉ","ασ"]',
    ],
    [
      "[split('a,b,c', ',', 2), splitAfter('a,b', ','), split('é😀', ''), split('a', ',', 0)]",
      '[["a","b,c"],["a,","b"],["é","😀"],null]',
    ],
    [
      "[replace('aaa', 'a', '$&', 2), replace('ab', '', '-'), repeat('ab', 2), join(['a', 'b'])]",
      '["$\\u0026$\\u0026a","-a-b-","abab","ab"]',
    ],
    ["[indexOf('éa', 'a'), lastIndexOf('aba', 'a'), hasPrefix('ab', 'a'), hasSuffix('ab', 'a')]", '[2,2,true,false]'],
    ["[toBase64('é?'), fromBase64('YR==')]", '["w6k/","a"]'],
    ['toJSON({b: [], a: [1]})', '{\n  "a": [\n    1\n  ],\n  "b": []\n}'],
    ["fromJSON('{')", EXPECT_ERROR],
    [
      "[first([]), last([1, 2]), get([1], 5), get({a: 1}, 'a'), take(1..5, 2), reverse([1, 2])]",
      '[null,2,null,1,[1,2],[2,1]]',
    ],
    [
      "[uniq([1, 1.0, 'a', 'a']), concat([1], [2]), flatten([1, [2, [3]]]), sort([3, 1.5, 2], 'desc')]",
      '[[1,"a"],[1,2],[1,2,3],[3,2,1.5]]',
    ],
    ["[keys({a: 1}), values({a: 1}), toPairs({a: 1}), fromPairs([['a', 1]]).a]", '[["a"],[1],[["a",1]],1]'],
    ["[asInt('7') + 1, asFloat('0.5') * 3, toJson({a: '<'})]", '[8,1.5,"{\\"a\\":\\"\\\\u003c\\"}"]'],
  ]);
});

describe('formatting', () => {
  testExpressions([
    ['[1e21, 1e-7, -0.0, 100000000.0]', '[1e+21,1e-7,-0,100000000]'],
    [
      "map([1e6, 123456.0, 0.00001, 1 / 0, nil, [1, {b: 2, a: 'x'}]], string(#))",
      '["1e+06","123456","1e-05","+Inf","\\u003cnil\\u003e","[1 map[a:x b:2]]"]',
    ],
    ["'<a & b>'", '<a & b>'],
    ["['<\\u2028>', 'é'[:1]]", '["\\u003c\\u2028\\u003e","\\ufffd"]'],
    ['0 / 0', EXPECT_ERROR],
    ['nil', EXPECT_ERROR],
  ]);
});

describe('times', () => {
  testExpressions([
    [
      "date('2023-08-14T07:08:09.25+05:30').Format('Mon Jan _2 03:04:05.000 PM -07:00 MST 2006 002')",
      'Mon Aug 14 07:08:09.250 AM +05:30 +0530 2023 226',
    ],
    ["date('14 aug 23 7:08pm', '2 Jan 06 3:04pm')", '2023-08-14T19:08:00Z'],
    ["date('2023-02-29')", EXPECT_ERROR],
    ["date('2023-045', '2006-002')", '2023-02-14T00:00:00Z'],
    [
      "string(date('Mon, 14 Aug 2023 10:00:00 CEST', 'Mon, 02 Jan 2006 15:04:05 MST', 'Europe/Paris').UTC())",
      '2023-08-14 08:00:00 +0000 UTC',
    ],
    ["date('2023-03-12 02:30', '2006-01-02 15:04', 'America/Chicago')", '2023-03-12T01:30:00-06:00'],
    [
      "map(['Asia/Tokyo', 'Europe/London', 'America/Sao_Paulo', 'GMT'], date('2023-07-01').In(timezone(#)).Format('15 MST'))",
      '["09 JST","01 BST","21 -03","00 GMT"]',
    ],
    ["timezone('asia/tokyo')", EXPECT_ERROR],
    [
      "let t = date('2023-01-31'); [t.AddDate(0, 1, 0), t.Weekday().String(), t.YearDay(), t.UnixMilli(), t.ISOWeek()]",
      '["2023-03-03T00:00:00Z","Tuesday",31,1675123200000,2023]',
    ],
    [
      "let t = date('2023-01-01 10:40:00'); [t.Round(duration('1h')), t.Truncate(duration('1h')), t + duration('1ns')]",
      '["2023-01-01T11:00:00Z","2023-01-01T10:00:00Z","2023-01-01T10:40:00.000000001Z"]',
    ],
    [
      "let d = date('2023-01-02') - date('2023-01-01 10:30:00'); [d, string(d * 2), d.Hours(), string(d.Round(duration('1h')))]",
      '[48600000000000,"27h0m0s",13.5,"14h0m0s"]',
    ],
    ["date('0001-01-01').IsZero()", 'true'],
  ]);
});
