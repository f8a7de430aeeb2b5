// The expected values come from the Go libraries that Argo uses, at Argo's versions.
import { describe } from 'vitest';
import { EXPECT_ERROR, testExpressions } from './evaluation.ts';

describe('strings', () => {
  testExpressions([
    [
      "[sprig.hello(), sprig.trim(' a '), sprig.trimAll('$', '$5$'), sprig.trimPrefix('a', 'ab'), sprig.trimSuffix('b', 'ab')]",
      '["Hello!","a","5","b","a"]',
    ],
    [
      "[sprig.upper('é'), sprig.lower('É'), sprig.title('it is-a_b'), sprig.untitle('It IS'), sprig.swapcase('aB')]",
      '["É","é","It Is-A_b","it iS","Ab"]',
    ],
    [
      "map(['HTTPServer', 'http2xx', 'Bld4Floor3rd', 'a b-c', 'v2Beta'], sprig.snakecase(#))",
      '["http_server","http_2xx","bld4_floor_3rd","a_b_c","v2_beta"]',
    ],
    ["[sprig.kebabcase('FirstName'), sprig.camelcase('_http__server ID')]", '["first-name","_Http_ServerId"]'],
    [
      "[sprig.trunc(2, 'abc'), sprig.trunc(-2, 'abc'), sprig.substr(1, -1, 'abc'), sprig.nospace('a b'), sprig.initials('a b')]",
      '["ab","bc","bc","ab","ab"]',
    ],
    ["sprig.substr(2, 1, 'abc')", EXPECT_ERROR],
    ["[sprig.abbrev(5, 'abcdefg'), sprig.abbrevboth(5, 10, '1234 5678 9123')]", '["ab...","...5678..."]'],
    [
      "[sprig.wrap(4, 'ab cd efghij k'), sprig.wrapWith(4, '|', 'ab cd efghij k'), sprig.indent(1, 'a\\nb'), sprig.nindent(1, 'a')]",
      '["ab\\ncd\\nefghij\\nk","ab|cd|efgh|ij k"," a\\n b","\\n a"]',
    ],
    [
      `[sprig.quote('a"\\x01', nil, 1), sprig.squote('a'), sprig.cat('a', nil, 1.5), sprig.plural('a', 'b', 2)]`,
      `["\\"a\\\\\\"\\\\x01\\" \\"1\\"","'a'","a 1.5","b"]`,
    ],
    [
      "[sprig.contains('a', 'cat'), sprig.hasPrefix('c', 'cat'), sprig.hasSuffix('c', 'cat'), sprig.repeat(2, 'a'), sprig.replace('a', 'o', 'cat')]",
      '[true,true,false,"aa","cot"]',
    ],
    [
      "[sprig.split('-', 'a-b'), sprig.splitn('-', 2, 'a-b-c'), sprig.splitList('-', 'a-b'), sprig.join('-', [1, nil, 'a'])]",
      '[{"_0":"a","_1":"b"},{"_0":"a","_1":"b-c"},["a","b"],"1-a"]',
    ],
    ["[sprig.toString(b'a'), sprig.toStrings([1, nil]), sprig.upper(nil)]", '["a",["1"],""]'],
    ['sprig.upper(1)', EXPECT_ERROR],
    ["sprig.repeat(sprig.add(1, 1), 'a')", EXPECT_ERROR],
    [
      "[sprig.b64enc('a'), sprig.b64dec('YQ=='), sprig.b64dec('a!'), sprig.b32enc('a'), sprig.b32dec('ME======')]",
      '["YQ==","a","illegal base64 data at input byte 1","ME======","a"]',
    ],
  ]);
});

describe('patterns', () => {
  testExpressions([
    [
      "[sprig.regexMatch('(', ''), sprig.mustRegexMatch('^é.$', 'é😀'), sprig.regexFind('[0-9]+', 'a12'), sprig.regexQuoteMeta('a.b')]",
      '[false,true,"12","a\\\\.b"]',
    ],
    ["sprig.mustRegexMatch('(', '')", EXPECT_ERROR],
    [
      "[sprig.regexFindAll('a*', 'baac', -1), sprig.regexFindAll('x', 'a', -1), sprig.regexSplit('a*', 'baac', -1), sprig.regexSplit(',', 'a,b,c', 2)]",
      '[["","aa",""],null,["b","c"],["a","b,c"]]',
    ],
    [
      // biome-ignore lint/suspicious/noTemplateCurlyInString: Go's syntax for a group
      "[sprig.regexReplaceAll('(?P<x>a)(b)?', 'ab a', '$2${x}$1x$$'), sprig.regexReplaceAllLiteral('(a)', 'a', '$1')]",
      '["ba$ a$","$1"]',
    ],
    ["len(sprig.regexFindAll('[a-zé]+', repeat('wörd é ', 2000), -1))", '6000'],
  ]);
});

describe('numbers', () => {
  testExpressions([
    [
      "[sprig.int('0x1f'), sprig.int('2.9'), sprig.int('x'), sprig.int64(true), sprig.float64('1e2'), sprig.atoi('12'), sprig.toDecimal(777)]",
      '[31,2,0,1,100,12,511]',
    ],
    [
      "[sprig.add(1, '2', 3.9), sprig.add1(1), sprig.sub(1, 3), sprig.mul(2, 3), sprig.div(-7, 2), sprig.mod(-7, 2), sprig.max(1, 5), sprig.min(1, 5)]",
      '[6,2,-2,6,-3,-1,5,1]',
    ],
    ['sprig.mod(1, 0)', EXPECT_ERROR],
    [
      '[sprig.addf(0.7, 0.1), sprig.add1f(0.1), sprig.subf(0.3, 0.1), sprig.mulf(0.1, 3), sprig.divf(-1, 6), sprig.maxf(1, 1.5), sprig.minf(1, 1.5)]',
      '[0.8,1.1,0.2,0.3,-0.1666666666666667,1.5,1]',
    ],
    ["[sprig.ceil('1.1'), sprig.floor(1.9), sprig.round(2.345, 2), sprig.round(2.2, 0, 0.1)]", '[2,1,2.35,3]'],
    [
      '[sprig.until(3), sprig.untilStep(5, 0, -2), sprig.untilStep(0, 5, -1), sprig.seq(3), sprig.seq(2, -1), sprig.seq(0, 3, 7)]',
      '[[0,1,2],[5,3,1],[],"1 2 3","2 1 0 -1","0 3 6"]',
    ],
  ]);
});

describe('values, lists and maps', () => {
  testExpressions([
    [
      "[sprig.default('a', 0), sprig.empty({}), sprig.coalesce('', [], 2), sprig.all(1, ''), sprig.any(1, ''), sprig.ternary(1, 2, false)]",
      '["a",true,2,false,true,2]',
    ],
    ["sprig.fail('stop')", EXPECT_ERROR],
    [
      "[sprig.fromJson('x'), sprig.mustFromJson('[1]'), sprig.toJson(1 / 0), sprig.toRawJson('<'), sprig.toPrettyJson([1]), sprig.mustToJson('<')]",
      '[null,[1],"","\\"\\u003c\\"","[\\n  1\\n]","\\"\\\\u003c\\""]',
    ],
    [
      "map([1, sprig.add(1), [], 1..2, {}, nil], sprig.typeOf(#) + ' ' + sprig.kindOf(#))",
      '["int int","int64 int64","[]interface {} slice","[]int slice","map[string]interface {} map","\\u003cnil\\u003e invalid"]',
    ],
    [
      "[sprig.typeIs('int', 1), sprig.typeIsLike('semver.Version', sprig.semver('1')), sprig.kindIs('map', {}), sprig.deepEqual(1, 1.0)]",
      '[true,true,true,false]',
    ],
    [
      'let l = sprig.list(1, 2, 3); [sprig.first(l), sprig.last(l), sprig.rest(l), sprig.initial(l), sprig.reverse(l), sprig.slice(l, 1, 2)]',
      '[1,3,[2,3],[1,2],[3,2,1],[2]]',
    ],
    [
      '[sprig.append([1], 2), sprig.mustPrepend([1], 0), sprig.concat([1], [2]), sprig.chunk(2, 1..3), sprig.rest([])]',
      '[[1,2],[0,1],[1,2],[[1,2],[3]],null]',
    ],
    [
      "[sprig.uniq([1, 1, 1.0]), sprig.without([1, 2], 1), sprig.has(1, [1]), sprig.compact([0, 'a']), sprig.sortAlpha([10, 9])]",
      '[[1,1],[2],true,["a"],["10","9"]]',
    ],
    ['sprig.slice([1], 0, 5)', EXPECT_ERROR],
    [
      "let d = sprig.dict('a', 1, 'b'); [sprig.get(d, 'z'), sprig.hasKey(d, 'b'), sprig.pick(d, 'a'), sprig.omit(d, 'a'), sprig.pluck('a', d, {})]",
      '["",true,{"a":1},{"b":""},[1]]',
    ],
    [
      "let d = {a: 1}; let c = sprig.deepCopy(d); sprig.set(d, 'b', 2); sprig.unset(d, 'a'); [d, sprig.keys(c), sprig.values(c)]",
      '[{"b":2},["a"],[1]]',
    ],
    [
      '[sprig.merge({a: 0, b: 1, n: {x: 1} }, {a: 2, b: 2, n: {x: 2, y: 2} }), sprig.mergeOverwrite({a: 1}, {a: nil})]',
      '[{"a":2,"b":1,"n":{"x":1,"y":2}},{"a":null}]',
    ],
    ["[sprig.dig('a', 'b', 0, {a: {b: 1} }), sprig.dig('z', 'none', {})]", '[1,"none"]'],
  ]);
});

describe('dates', () => {
  testExpressions([
    [
      "[sprig.date('2006 15h', 86400), sprig.dateInZone('15 MST', 0, 'Asia/Tokyo'), sprig.htmlDate(0), sprig.htmlDateInZone(0, 'Nowhere')]",
      '["1970 00h","09 JST","1970-01-01","1970-01-01"]',
    ],
    [
      "let t = sprig.toDate('2006-01', '2023-05'); [sprig.dateModify('-1h', t), sprig.date_modify('1d', t), sprig.unixEpoch(t)]",
      '["2023-04-30T23:00:00Z","2023-05-01T00:00:00Z","1682899200"]',
    ],
    ["sprig.mustToDate('2006', 'x')", EXPECT_ERROR],
    [
      "[sprig.duration('95'), sprig.duration(95), sprig.duration(sprig.int64(95)), sprig.durationRound('49h')]",
      '["1m35s","0s","1m35s","2d"]',
    ],
  ]);
});

describe('paths, URLs, versions and checksums', () => {
  testExpressions([
    [
      "[sprig.base('a/b.c/'), sprig.dir('/a/b'), sprig.clean('/../a/./b/..'), sprig.ext('a.tar.gz'), sprig.osIsAbs('a')]",
      '["b.c","/a","/a",".gz",false]',
    ],
    [
      "sprig.urlParse('HTTP://me:p%40ss@[::1]:80/a%20b?q=%20#f')",
      '{"fragment":"f","host":"[::1]:80","hostname":"::1","opaque":"","path":"/a b","query":"q=%20","scheme":"http","userinfo":"me:p%40ss"}',
    ],
    ["sprig.urlJoin({scheme: 's3', host: 'bucket', path: 'a b', query: 'x=1'})", 's3://bucket/a%20b?x=1'],
    ["sprig.urlParse('http://host:port')", EXPECT_ERROR],
    [
      "let v = sprig.semver('v1.2-rc.1+b'); [v, v.Minor(), v.Prerelease(), v.IncPatch(), v.IncMajor(), v.Compare(sprig.semver('1.2.0-rc.10'))]",
      '["1.2.0-rc.1+b",2,"rc.1","1.2.0","2.0.0",-1]',
    ],
    [
      "map(['1.x', '~1.1', '^1', '>1', '<=1.2', '!=1.2', '1 - 1.2', '<1 || >=1.2, <2'], sprig.semverCompare(#, '1.2.3'))",
      '[true,false,true,false,true,false,true,true]',
    ],
    ["map(['>=1', '>=1.0.0-0'], sprig.semverCompare(#, '1.2.3-beta'))", '[false,true]'],
    ["sprig.semverCompare('about 1', '1.0.0')", EXPECT_ERROR],
    [
      "[sprig.sha1sum('é'), sprig.sha256sum('é')[:16], sprig.sha512sum('é')[:16], sprig.adler32sum('é')]",
      '["bf15be717ac1b080b4f1c456692825891ff5073d","4a99557e4033c353","9e2ad28633f24451","36766061"]',
    ],
    ["sprig.env('HOME')", EXPECT_ERROR],
    ["sprig.derivePassword(1, 'long', 'a', 'b', 'c')", EXPECT_ERROR],
  ]);
});
