<?xml version="1.0" encoding="UTF-8"?>
<ruleset name="countersign-drupal">
  <description>Drupal's coding standards, as far as the sniffs bundled with PHP_CodeSniffer can express them.</description>

  <file>.</file>
  <arg name="extensions" value="php,module,install"/>
  <arg value="s"/>

  <!-- Every file parses (php -l) and declares strict types. -->
  <rule ref="Generic.PHP.Syntax"/>
  <rule ref="Generic.PHP.RequireStrictTypes"/>

  <!-- Files -->
  <rule ref="Generic.Files.ByteOrderMark"/>
  <rule ref="Generic.Files.LineEndings"/>
  <rule ref="Generic.Files.OneObjectStructurePerFile"/>
  <rule ref="Generic.PHP.DisallowShortOpenTag"/>
  <rule ref="PSR2.Files.ClosingTag"/>
  <rule ref="PSR2.Files.EndFileNewline"/>
  <rule ref="PSR2.Namespaces"/>
  <rule ref="Squiz.Classes.ClassFileName"/>

  <!-- Layout: two spaces, and opening braces on the same line. -->
  <rule ref="Generic.WhiteSpace.DisallowTabIndent"/>
  <rule ref="Generic.WhiteSpace.ScopeIndent">
    <properties>
      <property name="indent" value="2"/>
    </properties>
  </rule>
  <rule ref="Generic.Classes.OpeningBraceSameLine"/>
  <rule ref="Generic.Functions.OpeningFunctionBraceKernighanRitchie">
    <!-- Drupal writes the empty body of a constructor as {}. -->
    <exclude name="Generic.Functions.OpeningFunctionBraceKernighanRitchie.ContentAfterBrace"/>
  </rule>
  <rule ref="Generic.ControlStructures.InlineControlStructure"/>
  <rule ref="Generic.Formatting.DisallowMultipleStatements"/>
  <rule ref="Generic.Formatting.SpaceAfterCast"/>
  <rule ref="Generic.Functions.FunctionCallArgumentSpacing"/>
  <rule ref="PSR2.ControlStructures.ElseIfDeclaration"/>
  <rule ref="Squiz.ControlStructures.ForEachLoopDeclaration"/>
  <rule ref="Squiz.ControlStructures.ForLoopDeclaration"/>
  <rule ref="Squiz.Arrays.ArrayBracketSpacing"/>
  <rule ref="Squiz.Strings.ConcatenationSpacing">
    <properties>
      <property name="spacing" value="1"/>
      <property name="ignoreNewlines" value="true"/>
    </properties>
  </rule>
  <rule ref="Squiz.WhiteSpace.FunctionSpacing">
    <properties>
      <property name="spacing" value="1"/>
      <property name="spacingBeforeFirst" value="1"/>
      <property name="spacingAfterLast" value="1"/>
    </properties>
  </rule>
  <rule ref="Squiz.WhiteSpace.OperatorSpacing">
    <properties>
      <property name="ignoreNewlines" value="true"/>
    </properties>
  </rule>
  <rule ref="Squiz.WhiteSpace.SemicolonSpacing"/>
  <rule ref="Squiz.WhiteSpace.SuperfluousWhitespace"/>

  <!-- Language -->
  <rule ref="Generic.Arrays.DisallowLongArraySyntax"/>
  <rule ref="Generic.CodeAnalysis.EmptyPHPStatement"/>
  <rule ref="Generic.NamingConventions.UpperCaseConstantName"/>
  <rule ref="Generic.PHP.DeprecatedFunctions"/>
  <rule ref="Generic.PHP.LowerCaseKeyword"/>
  <rule ref="Generic.PHP.NoSilencedErrors"/>
  <rule ref="Generic.PHP.UpperCaseConstant"/>
  <rule ref="PSR1.Methods.CamelCapsMethodName"/>
  <rule ref="Squiz.Classes.ValidClassName"/>
  <rule ref="Squiz.PHP.Eval"/>
  <rule ref="Squiz.PHP.NonExecutableCode">
    <!-- The sniff reads a throw expression as the end of its block. -->
    <exclude name="Squiz.PHP.NonExecutableCode.Unreachable"/>
  </rule>
  <rule ref="Squiz.Scope.MemberVarScope"/>
  <rule ref="Squiz.Scope.MethodScope"/>

  <!-- Comments -->
  <rule ref="PEAR.Commenting.InlineComment"/>
  <rule ref="Squiz.Commenting.DocCommentAlignment">
    <exclude name="Squiz.Commenting.DocCommentAlignment.SpaceAfterStar"/>
  </rule>
  <rule ref="Squiz.Commenting.PostStatementComment"/>
</ruleset>
